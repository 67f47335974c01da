"""Tell what a change adds or worsens from what it merely keeps."""

from collections.abc import Iterable

from tierkeeper.admission.verdict import Finding
from tierkeeper.policy.modes import Mode, weakest
from tierkeeper.rego.evaluator import Violation

KEPT_NOTE = " (not caused by this change)"


def settle(violation: Violation, mode: Mode, kept: bool) -> Finding | None:
    """What a violation comes to in its rule's mode. None if that is disabled."""
    mode, message = weakest(mode, violation.ceiling), violation.message
    if kept and mode == "enforce":
        mode, message = "warn", message + KEPT_NOTE
    return None if mode == "disabled" else Finding(violation.rule, mode, message, violation.path)


class Baseline:
    """The violations from before the change."""

    def __init__(self, violations: Iterable[Violation] = ()) -> None:
        self._excess: dict[tuple[str, ...], int] = {}
        for violation in violations:
            known = self._excess.get(violation.identity, 0)
            self._excess[violation.identity] = max(known, violation.excess)

    def holds(self, violation: Violation) -> bool:
        if violation.kept is not None:
            return violation.kept
        return violation.excess <= self._excess.get(violation.identity, -1)
