"""Values, positions and errors of single files."""

import codecs
import gc
import json
import pickle

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.paths import paths_in
from tierkeeper.files.documents import parse_source, read_bytes, read_documents
from tierkeeper.files.errors import InputError
from tierkeeper.files.source import Source


def read(text):
    return read_documents(text.encode(), "f")


def test_an_error_prints_the_parts_it_has():
    assert str(InputError("f", "bad")) == "f: bad"
    assert str(InputError("f", "bad", 3)) == "f:3: bad"
    assert str(pickle.loads(pickle.dumps(InputError("f", "bad", 3, 4)))) == "f:3:4: bad"


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot be read: no such file"):
        read_bytes(str(tmp_path / "absent"))


CLEAN = "# note\n---\na: café 😀\nb: |\n  x\n  y\n---\nc: [1]\n"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "joined with boms": CLEAN.replace("---", "\ufeff---").encode(),
    "latin-1 comment": CLEAN.encode().replace(b"note", b"caf\xe9"),
    "spaces after separators": CLEAN.replace("---", "--- \t").encode(),
    "utf-16-be bom": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
}


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_file_was_saved_changes_nothing(form):
    first, second = read_documents(SAVED[form], "f")
    assert (first.value, second.value) == ({"a": "café 😀", "b": "x\ny\n"}, {"c": [1]})
    assert (first.line, second.locate(["c", 0])) == (3, (8, 5))
    assert second.source_line(8) == "c: [1]"
    assert second.source_line(0) == second.source_line(99) == ""


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("---\n# only a comment\n---\nnull\n---", []),
        ("%YAML 1.1\n---\na: 1\n...\n%YAML 1.2\n# c\n%TAG !e! tag:e,1:\n---\na: 1\n", [3, 9]),
        ("--- !!map\n# c\na: 1\n--- {a: 1}\n", [3, 4]),
        ('{"a":1}{"a":1}\n\n{\n\t"a": 1\n}\n---\na: 1', [1, 1, 3, 7]),
        ("# \u2028\na: 1\n", [2]),
    ],
)
def test_documents_start_at_their_content(text, lines):
    assert [(d.line, d.value) for d in read(text)] == [(line, {"a": 1}) for line in lines]


MERGED = """\
base: &base
  é: 1
  ports: [80, 443]
use:
  own: 1
  <<: *base
  é: 2
copies:
- *base
"""


@pytest.mark.parametrize(
    ("path", "position"),
    [
        (["use", "own"], (5, 3)),
        (["use", "é"], (7, 3)),
        (["use", "ports", 1], (3, 15)),
        (["copies", 0], (9, 3)),
        (["copies", 0, "é"], (2, 3)),
        (["use", "absent", "own"], (4, 1)),
        (["copies", 1], (8, 1)),
        (["copies", "0"], (8, 1)),
        (["use", "own", 0], (5, 3)),
    ],
)
def test_locating_through_aliases_and_merges(path, position):
    assert read(MERGED)[0].locate(path) == position


def test_aliases_are_copies():
    value = read(MERGED)[0].value
    value["base"]["ports"].clear()
    assert value["use"]["ports"] == value["copies"][0]["ports"] == [80, 443]


def test_an_escaped_apostrophe_moves_nothing_after_it():
    [document] = read('{a: "it\\\'s \\\\", b: 1}')
    assert document.value == {"a": "it's \\", "b": 1}
    assert document.locate(["b"]) == (1, 17)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: 1\n---\na: 1\nb: 2\na: 3\n", "5:1: duplicate key 'a' on line 5, first set on line 3"),
        ('1: a\n"1": b\n', "2:1: duplicate key '1'"),
        ("a: 1\n<<: {a: 2}\na: 3\n", "3:1: duplicate key 'a'"),
        ('{"a": 1,\n"b": {"a": 1},\n"\\u0061": 2}', "3:1: duplicate key 'a' on line 3, first set"),
        ('{"\\ud800": 1, "\\ud801": 2}', "1:15: duplicate key"),
        ("a: .inf\n", "1:4: JSON has no infinity"),
        ('{"a": 1e999}', "1:7: the number '1e999' is too large"),
        ('{"a": ' + "9" * 5000 + "}", "1:7: the number '999"),
        ('{"a": 1\n "b": 2}', "2:2: invalid JSON: expecting ','"),
        ('{"a": [1,\n2', "2:2: invalid JSON: the text ends in the middle"),
        ('{"a": 1}\nrest', "2:1: invalid JSON"),
        ("a:\n\tb: 1\n", "2:1: invalid YAML: a tab cannot indent"),
        ('a: "open\nb: 1\nc: 2\n', "1:4: invalid YAML: this quote is never closed"),
        ("a: [1, 2\n\n", "1:4: invalid YAML: the document ends before"),
        ("a: 1\nb\nc: 2\n", "2:1: invalid YAML: expected ': '"),
        ("a: @b\n", "1:4: invalid YAML: a value that starts with '@' needs quotes"),
        ("é: é\nb: \x1b\n", "2:4: the control character U+001B"),
        ("a: &x 1\n---\nb: *x\n", "3:4: the alias '*x' has no anchor"),
        ("a: &x [*x]\n", "1:8: the alias '*x' contains itself"),
        ("a: 1\n...\nb: 2\n", "3:1: invalid YAML: text follows the end"),
        ("a: 1\n----\nb: 2\n", "2:1: a document separator is exactly"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n", "2:1: invalid YAML: this is a marker"),
        ("```yaml\na: 1\n```\n", "1:1: invalid YAML: remove this Markdown"),
        ('// note\n{\n  "a": 1\n}\n', "1:1: invalid YAML: a comment starts with '#'"),
        ("a:\xa01\nb: 2\n", "1:3: invalid YAML: this is a non-breaking space"),
        ("a:\n\xa0\xa0b: 2\n", "2:1: this key starts with the invisible U+00A0"),
        ("a: !%ED%A0%80 b\n", "1:"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_errors_name_the_place_and_the_cause(text, message):
    with pytest.raises(InputError) as caught:
        read(text)
    assert str(caught.value).startswith(f"f:{message}")
    assert gc.isenabled()


@pytest.mark.parametrize(
    "text", ["a: 1\n---\nb: [\n---\nc: 1\n", '{"a": 1}\n\n{"b" 1}\n\n{"c": 1}\n']
)
def test_a_broken_document_does_not_hide_its_neighbours(text):
    documents, errors = parse_source(Source(text.encode(), "f"))
    assert [document.value for document in documents] == [{"a": 1}, {"c": 1}]
    assert [error.line for error in errors] == [3]


KEYS = st.text("abcé😀", min_size=1, max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text('ab :#"{}[],\\\né😀'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
WRITERS = [
    lambda value: json.dumps(value, ensure_ascii=False),
    lambda value: json.dumps(value, ensure_ascii=False, indent="\t"),
    lambda value: yaml.safe_dump(value, allow_unicode=True),
    lambda value: yaml.safe_dump(value, allow_unicode=True, default_flow_style=True),
]


def key_paths(value):
    return [path for path in paths_in(value) if path and isinstance(path[-1], str)]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.dictionaries(KEYS, VALUES, max_size=4), st.sampled_from(WRITERS))
def test_values_come_back_and_every_key_is_found(value, write):
    [document] = read("# é\n---\n" + write(value))
    assert document.value == value
    positions = {path: document.locate(path) for path in key_paths(value)}
    assert len(set(positions.values())) == len(positions)
    for path, (line, column) in positions.items():
        assert document.source_line(line)[column - 1 :].lstrip('"').startswith(path[-1])
