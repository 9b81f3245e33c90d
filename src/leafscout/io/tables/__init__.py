"""Reading of user tables and dates, and writing of CSV."""
