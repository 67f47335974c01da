"""From a document to the Kubernetes objects in it, with the checks that kubectl makes."""

import re
from collections.abc import Iterator
from typing import Any

from tierkeeper.files.documents import Document
from tierkeeper.files.errors import InputError, quote

# No cluster serves a type spelled otherwise, and it would slip past every rule for the real one.
_TYPE_FORMS = {
    "apiVersion": re.compile(r"(?:[-.A-Za-z0-9]*/)?[-A-Za-z0-9]+"),
    "kind": re.compile(r"[A-Za-z][-A-Za-z0-9]*"),
}
_NAME_FIELDS = ("name", "namespace", "generateName")
_STRING_MAPS = ("labels", "annotations")
_TYPE_NAMES = {
    dict: "a mapping",
    list: "a list",
    str: "text",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "null",
}


def objects_in(document: Document) -> Iterator[Document | InputError]:
    """The document itself or the items of its List, and an error for each that is no object."""
    try:
        _check_type_fields(document)
        if not _is_list(document):
            _check_metadata(document)
            document.value = _without_null_metadata(document.value)
            yield document
            return
    except InputError as error:
        yield error.with_traceback(None)
        return
    value = document.value
    item_type = {"apiVersion": value["apiVersion"], "kind": value["kind"].removesuffix("List")}
    for index in range(len(value["items"] or ())):
        item = document.part(("items", index))
        # The API server leaves the type out of the items of a typed list, such as a PodList.
        untyped = isinstance(item.value, dict) and not any(map(item.value.get, _TYPE_FORMS))
        if untyped and item_type["kind"]:
            item.value = item.value | item_type
        yield from objects_in(item)


def _check_type_fields(document: Document) -> None:
    value = document.value
    if not isinstance(value, dict):
        found = _TYPE_NAMES[type(value)]
        advice = "; put objects in the items of a 'kind: List'" if isinstance(value, list) else ""
        raise document.error(f"expected a Kubernetes object, found {found}{advice}")
    if missing := [field for field in _TYPE_FORMS if value.get(field) in (None, "")]:
        cause = f"not a Kubernetes object: it has no {' and no '.join(missing)}"
        for key in value:
            for field in missing:
                if key != field and key.strip().lower() == field.lower():
                    raise document.error(f"{cause}; write {quote(key)} as {field!r}", [key])
        raise document.error(cause, missing[:1])
    for field, form in _TYPE_FORMS.items():
        _expect(document, value[field], str, field)
        if not form.fullmatch(value[field]):
            raise document.error(f"{quote(value[field])} is not a valid {field}", [field])


def _is_list(document: Document) -> bool:
    value = document.value
    if "items" not in value:
        if value["kind"] == "List":
            raise document.error("the List has no 'items'")
        return False
    _expect(document, value["items"], list, "items")
    # kubectl sends the items of any kind in place of the object that holds them.
    return bool(value["items"] or value["kind"].endswith("List"))


def _check_metadata(document: Document) -> None:
    metadata = document.value.get("metadata")
    _expect(document, metadata, dict, "metadata")
    if not metadata:
        return
    for field in _NAME_FIELDS:
        _expect(document, metadata.get(field), str, "metadata", field)
    for field in _STRING_MAPS:
        _expect(document, metadata.get(field), dict, "metadata", field)
        for key, text in (metadata.get(field) or {}).items():
            _expect(document, text, str, "metadata", field, key)


def _expect(document: Document, value: Any, expected: type, *path: str) -> None:
    if value is None or isinstance(value, expected):
        return
    name = ".".join(path[:2]) + "".join(f"[{quote(key)}]" for key in path[2:])
    advice = "; put it in quotes" if expected is str and isinstance(value, int | float) else ""
    cause = f"{name} must be {_TYPE_NAMES[expected]}, not {_TYPE_NAMES[type(value)]}{advice}"
    raise document.error(cause, path)


def _without_null_metadata(value: dict[str, Any]) -> dict[str, Any]:
    """Read nulls as the API server does: a null name is absent, and a null label is empty."""
    if value.get("metadata") is None:
        return {key: item for key, item in value.items() if key != "metadata"}
    metadata = {
        key: item
        for key, item in value["metadata"].items()
        if item is not None or key not in _NAME_FIELDS
    }
    for field in _STRING_MAPS:
        if metadata.get(field) and None in metadata[field].values():
            metadata[field] = {key: text or "" for key, text in metadata[field].items()}
    return value if metadata == value["metadata"] else value | {"metadata": metadata}
