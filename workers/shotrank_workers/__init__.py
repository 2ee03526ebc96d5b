"""What runs as a process: workers, the schedule, the watcher, the command line, the web app."""
