"""Rego's `sprintf` for the embedded engine. OPA leaves it to the host, and formats as Go does."""

import json
import re
from decimal import Decimal
from typing import Any

from tierkeeper.rego.errors import EngineError

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|set\(\)|[-+.\w]+|\S', re.DOTALL)
_VERB = re.compile(r"%([-+ 0#]*)([0-9]{0,4})(\.[0-9]{0,3})?(.?)", re.DOTALL)
_RANKS = {"null": 0, "false": 1, "true": 2}

# A value's place in Rego's order, and its text as Rego writes it.
_Term = tuple[tuple[Any, ...], str]


def sprintf(template: str, dumped_values: str) -> str:
    """`dumped_values` is an array in Rego's syntax, which unlike JSON keeps sets apart."""
    tokens = _TOKEN.findall(dumped_values)[::-1]
    tokens.pop()
    try:
        values = [_go_value(term) for term, _ in _entries(tokens, "]")][::-1]
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise EngineError("sprintf was given a value too large or deep to read") from error

    def expand(verb: re.Match[str]) -> str:
        if verb[4] == "%":
            return "%"
        return _format(verb, values.pop()) if values else f"%!{verb[4]}(MISSING)"

    text = _VERB.sub(expand, template)
    extra = ", ".join(_typed(value) for value in reversed(values))
    return f"{text}%!(EXTRA {extra})" if values else text


def _entries(tokens: list[str], closing: str) -> list[tuple[_Term, _Term | None]]:
    entries: list[tuple[_Term, _Term | None]] = []
    while tokens[-1] != closing:
        first, second = _term(tokens), None
        if tokens[-1] == ":":
            tokens.pop()
            second = _term(tokens)
        entries.append((first, second))
        if tokens[-1] == ",":
            tokens.pop()
    tokens.pop()
    return entries


def _term(tokens: list[str]) -> _Term:
    token = tokens.pop()
    if token in _RANKS:
        return (_RANKS[token],), token
    if token.startswith('"'):
        text = json.loads(token, strict=False)
        return (4, text), json.dumps(text, ensure_ascii=False)
    if token == "set()":
        return (7, []), token
    if token not in "[{":
        return (3, Decimal(token)), token
    entries = _entries(tokens, "]" if token == "[" else "}")
    if token == "{":
        entries.sort(key=lambda entry: entry[0][0])
    order = [(key[0], value[0] if value else ()) for key, value in entries]
    body = ", ".join(f"{key[1]}: {value[1]}" if value else key[1] for key, value in entries)
    if token == "[":
        return (5, order), f"[{body}]"
    return (7 if entries and entries[0][1] is None else 6, order), f"{{{body}}}"


def _go_value(term: _Term) -> str | int | float:
    """OPA hands Go a number, or else a string."""
    order, text = term
    if order[0] == 3:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return str(order[1]) if order[0] == 4 else text


def _format(verb: re.Match[str], value: str | int | float) -> str:
    flags, width, precision, letter = verb.groups("")
    fitting = {str: "vsq", int: "vdxXo", float: "vfeE"}[type(value)]
    if not letter or letter not in "vsqdxXofeEt" or (letter in "xX" and letter not in fitting):
        raise EngineError(f"the embedded engine's sprintf lacks {verb[0]} for this value")
    if letter not in fitting:
        return f"%!{letter}({_typed(value)})"
    if letter == "q":
        value, letter = json.dumps(value, ensure_ascii=False), "s"
    elif letter == "v":
        value, letter = _plain(value), "s"
    return f"%{flags}{width}{precision}{letter}" % value


def _plain(value: str | int | float) -> str:
    if not isinstance(value, float):
        return str(value)
    exact = Decimal(repr(value)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    digits, exponent = f"{exact:e}".split("e")
    return f"{digits}e{int(exponent):+03d}"


def _typed(value: str | int | float) -> str:
    name = {str: "string", int: "int", float: "float64"}[type(value)]
    return f"{name}={_plain(value)}"
