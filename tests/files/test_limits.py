"""Input past a limit is refused, and input at the limit is read."""

import io

import pytest

from tierkeeper.files import limits
from tierkeeper.files.documents import parse_source, read_bytes, read_documents
from tierkeeper.files.errors import InputError
from tierkeeper.files.manifests import read_manifests
from tierkeeper.files.source import Source

NESTINGS = {
    "json": lambda depth: '{"a":' * depth + "1" + "}" * depth,
    "flow": lambda depth: "[" * depth + "]" * depth,
    "block": lambda depth: "- " * depth + "a",
}


@pytest.mark.parametrize("style", NESTINGS)
def test_nesting(style):
    assert len(read_documents(NESTINGS[style](limits.MAX_DEPTH).encode(), "f")) == 1
    for depth in (limits.MAX_DEPTH + 1, 200_000):
        with pytest.raises(InputError, match=r"f:1:\d+: .*nested more than 200"):
            read_documents(NESTINGS[style](depth).encode(), "f")


def test_nesting_by_aliases():
    lines = ["a0: &a0 []"] + [f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 300)]
    with pytest.raises(InputError, match=r"f:200:.*nested more than"):
        read_documents("\n".join(lines).encode(), "f")


BOMB = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))
LONG_TEXT = "x" * 1_000_000


@pytest.mark.parametrize(
    "text",
    [
        BOMB,
        f"a: &a {LONG_TEXT}\nb: [{'*a,' * 1000}]",
        f"a: &a\n  ? {LONG_TEXT}\n  : 1\nb: [{'*a,' * 1000}]",
    ],
    ids=["many values", "long string", "long key"],
)
def test_alias_expansion(text):
    with pytest.raises(InputError, match="aliases in this file expand to more than"):
        read_documents(text.encode(), "f")


def test_the_alias_limit_is_shared_by_the_documents_of_a_file(monkeypatch):
    monkeypatch.setattr(limits, "ALIAS_VALUES", 1000)
    document = f"a: &a [{'1,' * 30}]\nb: [{'*a,' * 20}]\n---\n"
    documents, errors = parse_source(Source(document.encode() * 3, "f"))
    assert (len(documents), len(errors)) == (1, 2)


def test_an_oversized_file(tmp_path):
    path = tmp_path / "huge.yaml"
    with path.open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 256 MiB"):
        read_bytes(str(path))


def test_an_endless_stream(monkeypatch):
    class Endless(io.BytesIO):
        def read(self, size):
            return b"#" * size

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2 << 20)
    [error] = read_manifests(["-"], Endless()).errors
    assert str(error).startswith("<stdin>: the input is larger than 2 MiB")


def test_reading_stops_after_many_errors_and_says_so():
    _, errors = parse_source(Source(b"[\n---\n" * 1000, "f"))
    assert len(errors) == limits.MAX_PARSE_ERRORS + 1
    assert str(errors[-1]) == "f:201: too many errors; the rest of the file was not read"
