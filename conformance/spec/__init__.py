"""From case files and configuration to resolved cases and backends."""
