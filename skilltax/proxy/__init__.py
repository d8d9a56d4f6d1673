"""The way to a model: one client that logs in, retries and meters, and a server around it."""
