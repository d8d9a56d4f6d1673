"""Build a library of skills from an agent's failures."""
