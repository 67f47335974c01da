"""The message for a name that is not among the valid ones."""

from collections.abc import Iterable
from difflib import get_close_matches


def unknown(noun: str, name: str, valid: Iterable[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    problem = f'unknown {noun} "{name[:100]}"'
    if nearest := get_close_matches(name[:100].lower(), by_lower_case, n=1, cutoff=0.5):
        return f'{problem}; did you mean "{by_lower_case[nearest[0]]}"?'
    return f"{problem}; use one of: {', '.join(by_lower_case.values())}"
