"""The SQLite file: connections, migrations, records and backups."""
