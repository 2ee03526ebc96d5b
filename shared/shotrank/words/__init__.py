"""What is said or written in footage: its records, its spelling, and what matches a query."""
