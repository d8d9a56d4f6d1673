"""What tokens cost."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from skilltax.core.trials import Usage

Usd = Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Cache prices default to that of other input."""

    input: Usd
    """US dollars for a million input tokens."""
    output: Usd
    """US dollars for a million output tokens."""
    cache_read: Usd | None = None
    """US dollars for a million tokens read from the cache. Null is the input's price."""
    cache_write: Usd | None = None
    """US dollars for a million tokens written to the cache. Null is the input's price."""

    def cost_usd(self, usage: Usage, cache_write_tokens: int = 0) -> float | None:
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        read = usage.cached_tokens or 0
        return float(self.of(usage.input_tokens, usage.output_tokens, read, cache_write_tokens))

    def of(self, input: Any, output: Any, read: Any, written: Any) -> Any:
        """For numbers, or for Polars expressions."""
        micro = (
            (input - read - written) * self.input
            + read * (self.input if self.cache_read is None else self.cache_read)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + output * self.output
        )
        return micro / 1e6
