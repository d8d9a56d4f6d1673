"""`python -m skilltax.testing stack=NAME [OVERRIDES]` runs the conformance suite."""

import sys
from collections.abc import Sequence

import click

from skilltax.core import InputError
from skilltax.testing.conformance import check_stack


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("overrides", nargs=-1, metavar="stack=NAME [KEY=VALUE]...")
def main(overrides: Sequence[str]) -> None:
    """Check a harness against a scripted model on loopback. It needs no key and costs nothing.

    Exit codes: 0 every check passed, 1 one failed, 2 bad input.
    """
    try:
        checks = check_stack(*overrides)
    except InputError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2)
    for check in checks:
        click.echo(check)
    sys.exit(0 if all(check.passed for check in checks) else 1)


if __name__ == "__main__":
    main(prog_name="python -m skilltax.testing")
