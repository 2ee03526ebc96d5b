"""The stages that jobs run, and how they read and write the store."""
