"""The data directory, the store inside it, and the DuckDB snapshots published from the store."""
