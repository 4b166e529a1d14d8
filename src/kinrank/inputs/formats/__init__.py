"""Opens each file format, and each library's tables, as a `Source` of named columns."""
