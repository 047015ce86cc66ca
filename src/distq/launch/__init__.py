"""From a command line to running jobs: composing the config, checking it, and scheduling a sweep."""
