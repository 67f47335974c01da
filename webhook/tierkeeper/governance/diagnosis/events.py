"""Events of either API group, in one shape."""

from typing import NamedTuple

from tierkeeper.governance.diagnosis.evidence import created
from tierkeeper.kube.shapes import Json, mapping, text

_COMBINED = "(combined from similar events): "


class Event(NamedTuple):
    time: str  # of its last occurrence, in UTC, so that text order is time order
    kind: str
    name: str
    uid: str
    reason: str
    message: str
    related: Json


def read_event(obj: Json) -> Event:
    about = mapping(obj, "involvedObject") or mapping(obj, "regarding")
    time = (
        text(mapping(obj, "series"), "lastObservedTime")
        or text(obj, "lastTimestamp")
        or text(obj, "deprecatedLastTimestamp")
        or text(obj, "eventTime")
        or created(obj)
    )
    return Event(
        time and f"{time[:19]}Z",
        text(about, "kind"),
        text(about, "name"),
        text(about, "uid"),
        text(obj, "reason"),
        (text(obj, "message") or text(obj, "note")).removeprefix(_COMBINED),
        mapping(obj, "related"),
    )
