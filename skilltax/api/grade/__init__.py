"""The `grade` verb."""
