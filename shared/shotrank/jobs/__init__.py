"""Run jobs in supervised processes, and tell whose fault it is when one fails."""
