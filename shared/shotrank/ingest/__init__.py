"""From files and live streams to ranked shots."""
