"""Tell the user how a file was read, where it could have been meant another way."""

import logging
from functools import cache


@cache
def notice(message: str) -> None:
    """One warning, however often the file is read. It goes to stderr unless logging is set up."""
    logging.getLogger("skilltax").warning("warning: %s", message)
