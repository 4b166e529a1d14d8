"""The database: its tables, event log, snapshots and migrations."""
