"""Reading and writing of photos, tables and stored files."""
