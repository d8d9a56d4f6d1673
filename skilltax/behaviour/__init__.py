"""What an agent did in a trace, and how two runs differ."""
