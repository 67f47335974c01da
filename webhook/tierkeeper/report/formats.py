"""Choose the form of a report. Importing this module loads no format."""

from collections.abc import Collection
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tierkeeper.report.model import Report


class Output(StrEnum):
    text = "text"
    json = "json"
    sarif = "sarif"
    junit = "junit"
    github = "github"
    markdown = "markdown"


class FailOn(StrEnum):
    """What fails a run besides a denial."""

    warn = "warn"
    not_checked = "not-checked"


class View(NamedTuple):
    colour: bool = False
    show_defaults: bool = False
    fail_on: Collection[FailOn] = ()


def render(
    report: "Report",
    output: Output,
    *,
    colour: bool = False,
    show_defaults: bool = False,
    fail_on: Collection[FailOn] = (),
) -> str:
    """For `colour`, ask `report.colour.wants_colour(sys.stdout)`."""
    module = import_module(f"tierkeeper.report.as_{output}")
    rendered: str = module.render(report, View(colour, show_defaults, fail_on))
    return rendered


def fails(report: "Report", fail_on: Collection[FailOn] = ()) -> bool:
    """Whether the findings call for exit 1."""
    return bool(
        report.summary["denied"]
        or (FailOn.warn in fail_on and report.summary["warned"])
        or (FailOn.not_checked in fail_on and report.not_checked)
    )
