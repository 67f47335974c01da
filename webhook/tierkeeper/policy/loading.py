"""Read a policy, and say exactly what is wrong with one that is invalid."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tierkeeper.files.documents import Document, read_documents
from tierkeeper.files.errors import InputError
from tierkeeper.kube.shapes import FieldPath, field_name
from tierkeeper.policy.compiler import compile_policy
from tierkeeper.policy.contract import KnownRule, Policy
from tierkeeper.policy.fields import Contradiction
from tierkeeper.policy.schema import CapacityPolicy, Spec
from tierkeeper.policy.spelling import unknown

_PLAIN_CAUSES = {
    "missing": "this field is required",
    "model_type": "expected a map",
    "dict_type": "expected a map",
    "list_type": "expected a list, such as [a, b]",
    "string_type": "expected text; put it in quotes",
    "bool_type": "expected true or false",
    "int_type": "expected a whole number",
    "too_short": "this list must not be empty",
    "string_too_short": "this text must not be empty",
}


class Mistake(NamedTuple):
    path: FieldPath
    cause: str

    def __str__(self) -> str:
        return f"{field_name(self.path)}: {self.cause}" if self.path else self.cause


class InvalidPolicy(Exception):
    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__("; ".join(map(str, mistakes)))
        self.mistakes = mistakes


def policy_from_object(obj: Any, rules: Mapping[str, KnownRule]) -> Policy:
    try:
        spec = CapacityPolicy.model_validate(obj).spec or Spec()
        return compile_policy(spec, rules, _revision(obj.get("spec") or {}))
    except ValidationError as error:
        raise InvalidPolicy([_mistake(detail) for detail in error.errors()]) from None
    except Contradiction as error:
        raise InvalidPolicy([Mistake(error.path, str(error))]) from None


def policy_from_file(data: bytes, file: str, rules: Mapping[str, KnownRule]) -> Policy:
    """Raises an InputError, or a group of them."""
    documents = read_documents(data, file)
    if not documents:
        raise InputError(file, "the file is empty; expected one CapacityPolicy", 1)
    if len(documents) > 1:
        raise documents[1].error("a policy file holds one document, and this is a second")
    return policy_from_document(documents[0], rules)


def policy_from_document(document: Document, rules: Mapping[str, KnownRule]) -> Policy:
    if isinstance(document.value, dict) and document.value.get("kind") != "CapacityPolicy":
        raise document.error("expected kind: CapacityPolicy", ("kind",))
    try:
        return policy_from_object(document.value, rules)
    except InvalidPolicy as invalid:
        errors = [document.error(str(mistake), mistake.path) for mistake in invalid.mistakes]
        errors.sort(key=lambda error: error.line or 0)
        raise ExceptionGroup("the policy is invalid", errors) from None


def _revision(spec: Any) -> str:
    """The same for a file and for the stored resource, whatever the layout."""
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:12]


def _mistake(detail: ErrorDetails) -> Mistake:
    path = tuple(step for step in detail["loc"] if step != "[key]")
    context = detail.get("ctx", {})
    if detail["type"] == "extra_forbidden":
        return Mistake(path, unknown("key", str(path[-1]), _keys_at(path[:-1])))
    if isinstance(cause := context.get("error"), Exception):
        inner = cause.path if isinstance(cause, Contradiction) else ()
        return Mistake((*path, *inner), str(cause))
    if detail["type"] == "literal_error":
        expected = f"expected {context['expected']}".replace("'", '"')
        written = detail["input"]
        return Mistake(
            path, expected + (f', not "{written[:100]}"' if type(written) is str else "")
        )
    return Mistake(path, _PLAIN_CAUSES.get(detail["type"], detail["msg"]))


def _keys_at(path: FieldPath) -> list[str]:
    section: type[BaseModel] = CapacityPolicy
    steps = iter(path)
    for step in steps:
        field = next(field for field in section.model_fields.values() if field.alias == step)
        section = next(_sections_in(field.annotation))
        if any(
            get_origin(a) in (list, dict) for a in (field.annotation, *get_args(field.annotation))
        ):
            next(steps)
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
