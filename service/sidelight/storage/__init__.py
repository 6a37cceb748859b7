"""Database tables, migrations and the image store."""
