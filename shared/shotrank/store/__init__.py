"""What a collection keeps: SQL tables and views, and blobs."""
