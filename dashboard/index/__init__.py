"""The SQLite cache of the logs: schema, incremental ingest and queries."""
