"""Times as Kubernetes writes them."""

from datetime import UTC, datetime


def in_utc(time: datetime) -> datetime:
    """A time that names no zone is taken to be in UTC."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def read_time(written: str) -> datetime | None:
    try:
        return in_utc(datetime.fromisoformat(written))
    except (ValueError, OverflowError):
        return None


def seconds_since_epoch(written: str) -> float | None:
    time = read_time(written)
    return time.timestamp() if time else None


def write_time(time: datetime) -> str:
    """In UTC and whole seconds, so that text order is time order."""
    return in_utc(time).isoformat()[:19] + "Z"
