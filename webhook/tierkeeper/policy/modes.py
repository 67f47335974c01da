"""What becomes of a finding."""

from typing import Literal

Mode = Literal["enforce", "warn", "audit", "disabled"]

_STRENGTH: dict[Mode, int] = {"disabled": 0, "audit": 1, "warn": 2, "enforce": 3}


def weakest(*modes: Mode) -> Mode:
    return min(modes, key=_STRENGTH.__getitem__)
