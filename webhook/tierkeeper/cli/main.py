"""The `tierkeeper` command."""

import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Annotated

import typer

from tierkeeper import __version__
from tierkeeper.cli import commands
from tierkeeper.cli.exits import UNUSABLE, abandon_output, complain
from tierkeeper.cluster.errors import ClusterError
from tierkeeper.files.errors import InputError
from tierkeeper.rego.errors import BundleError, EngineError


def application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    _add_commands(app, commands, arguments)
    return app


def _add_commands(group: typer.Typer, package: ModuleType, arguments: list[str]) -> None:
    """Only the one that is about to run, if that is plain to see."""
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    for name in [word for word in arguments[:1] if word in names] or names:
        module = importlib.import_module(f"{package.__name__}.{name}")
        if hasattr(module, "__path__"):
            subgroup = typer.Typer(help=module.__doc__, no_args_is_help=True)
            _add_commands(subgroup, module, arguments[1:])
            group.add_typer(subgroup, name=name)
        else:
            group.command(name)(module.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tierkeeper {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep a cluster's capacity contract: priority classes, requests and quota sums.

    Exit 0: nothing is denied. Exit 1: something is denied. Exit 2: unusable input or usage.
    """


def main() -> None:
    if sys.stdout is None:
        complain("standard output is closed")
        sys.exit(UNUSABLE)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    status: int | str | None = UNUSABLE
    try:
        status = _run(sys.argv[1:])
    except* (InputError, BundleError, EngineError, ClusterError) as errors:
        _complain_of(errors)
    except* OSError as errors:
        abandon_output()
        # The reader of a broken pipe has gone, as `head` does, and needs no explanation.
        _, others = errors.split(BrokenPipeError)
        if others:
            _complain_of(others)
    sys.exit(status)


def _run(arguments: list[str]) -> int | str | None:
    try:
        application(arguments)(prog_name="tierkeeper")
    except SystemExit as ending:
        # typer exits with 1 on a broken pipe, which would read as a denial.
        if isinstance(ending.__context__, BrokenPipeError):
            raise ending.__context__ from None
        sys.stdout.flush()
        return ending.code
    return 0


def _complain_of(error: BaseException) -> None:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            _complain_of(inner)
    elif isinstance(error, BundleError):
        # The compiler's own messages span lines.
        for line in str(error).splitlines():
            complain(line)
    else:
        complain(str(error))
