"""Exit codes, and messages on standard error."""

import os
import sys
from typing import NoReturn

import typer

from tierkeeper.kube.text_safety import printable

DENIED = 1
UNUSABLE = 2


def complain(message: str, level: str = "error") -> None:
    print(f"{level}: {printable(message)}", file=sys.stderr)


def fail(message: str) -> NoReturn:
    complain(message)
    raise typer.Exit(UNUSABLE)


def abandon_output() -> None:
    """Or Python would try to write it again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
