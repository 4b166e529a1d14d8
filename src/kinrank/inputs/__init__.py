"""Everything that checks or reads what users bring: ids, arguments, and their files."""
