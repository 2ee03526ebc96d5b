"""Find shots by text or by example, and suggest which to label."""
