"""The JSON values that kubectl makes of YAML scalars. Bad scalars raise ValueError."""

import base64
import math
import re
import struct
from decimal import Decimal

from tierkeeper.files.errors import quote

Scalar = str | int | float | bool | None

STANDARD_TAG = "tag:yaml.org,2002:"

_INT64 = range(-(2**63), 2**63)
_INT64_OR_UINT64 = range(-(2**63), 2**64)


def _spellings(value: Scalar, *words: str) -> dict[str, Scalar]:
    return {form: value for word in words for form in (word, word.title(), word.upper())}


_WORDS: dict[str, Scalar] = {
    **_spellings(True, "true", "yes", "y", "on"),
    **_spellings(False, "false", "no", "n", "off"),
    **_spellings(None, "null", "~", ""),
    **_spellings(math.inf, ".inf", "+.inf"),
    **_spellings(-math.inf, "-.inf"),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(
    r"[-+]?(?:0[xX](?P<hex>[0-9a-fA-F]+)|0[bB](?P<binary>[01]+)|0[oO]?(?P<octal>[0-7]+)"
    r"|(?P<decimal>0|[1-9][0-9]{0,19}))|0b(?P<signed_binary>[-+][01]+)"
)
_BASES = {"hex": 16, "binary": 2, "octal": 8, "decimal": 10, "signed_binary": 2}
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
# After a leading dot, an underscore is allowed only between digits.
_FRACTION = re.compile(r"\.[0-9]+(?:_[0-9]+)*(?:[eE][-+]?[0-9]+(?:_[0-9]+)*)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].+)?")
_TAG_TYPES = {"bool": bool, "int": int, "float": float, "null": type(None)}


def resolve_plain(text: str) -> Scalar:
    """The YAML value of an unquoted scalar without a tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if (match := _INTEGER.fullmatch(digits)) and match.lastgroup:
        integer = int(match[match.lastgroup], _BASES[match.lastgroup])
        if digits[0] == "-":
            integer = -integer
        if integer in (_INT64 if "+" in digits else _INT64_OR_UINT64):
            return integer
    is_float = _FRACTION.fullmatch(text) if text[0] == "." else _FLOAT.fullmatch(digits)
    if is_float and math.isfinite(number := float(digits)):
        return number
    return text


def resolve_tagged(text: str, tag: str) -> Scalar:
    """The YAML value of a scalar with a tag. Unknown tags leave a string."""
    name = tag.removeprefix(STANDARD_TAG) if tag.startswith(STANDARD_TAG) else ""
    if name == "binary":
        try:
            data = base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
        except ValueError:
            raise ValueError("the !!binary value is not valid base64") from None
        return data.decode(errors="replace")
    if name == "timestamp" and not _DATE.fullmatch(text):
        raise ValueError(f"{quote(text)} is not a valid !!timestamp")
    if name not in _TAG_TYPES:
        return text
    value = resolve_plain(text)
    if name == "float" and type(value) is int and value in _INT64:
        return float(value)
    if type(value) is not _TAG_TYPES[name]:
        raise ValueError(f"{quote(text)} is not a valid !!{name}")
    return value


def json_value(value: Scalar) -> Scalar:
    if isinstance(value, float) or type(value) is int:
        return json_number(value)
    return value


def json_number(number: int | float) -> int | float:
    """A number as kubectl sends it: an integer if it is whole and fits 64 bits, else a float."""
    if isinstance(number, int):
        return number if number in _INT64 else float(number)
    if not math.isfinite(number):
        raise ValueError("JSON has no infinity or NaN; quote the value if it is text")
    # Go prints a float's shortest digits and pads them with zeros.
    if number.is_integer() and (whole := int(Decimal(repr(number)))) in _INT64:
        return whole
    return number


def json_key(key: Scalar) -> str:
    if isinstance(key, str):
        return key
    if key is None:
        raise ValueError("a key cannot be null or empty; quote it if it is text")
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, float):
        return _float_key(key)
    if key not in _INT64:
        raise ValueError(f"the number {key} is too large for a key; quote it")
    return str(key)


def _float_key(number: float) -> str:
    """The shortest text that gives the same 32-bit float, in the style of Go's %g."""
    single = _to_single(number)
    if math.isnan(single):
        return ".nan"
    if math.isinf(single):
        return ".inf" if single > 0 else "-.inf"
    candidates = (f"{single:.{places}e}" for places in range(9))
    shortest = next(text for text in candidates if _to_single(float(text)) == single)
    exponent = int(shortest.partition("e")[2])
    return f"{Decimal(shortest):f}" if -4 <= exponent < 6 else shortest


def _to_single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
