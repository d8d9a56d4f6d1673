"""`stack=api`: a small built-in agent for any Chat Completions, Messages or Responses endpoint."""

from skilltax.harnesses.api.harness import ApiHarness

__all__ = ["ApiHarness"]
