"""From the rows of a labels file to labels on content."""
