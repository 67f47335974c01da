"""A quantity is refused with a reason, or survives being written and read again."""

from tierkeeper.kube.quantity import QuantityError, amount, format_quantity, parse_quantity


def seeds() -> list[bytes]:
    return [b"100m", b"1.5Gi", b"-.5e-3", b"+12E", b"8Ei", b" 1k", b"512 MB", b"1e63", b"1,5"]


def run(data: bytes) -> None:
    try:
        milli = parse_quantity(data.decode(errors="surrogateescape")).milli
    except QuantityError:
        return
    for resource in ("cpu", "memory"):
        assert parse_quantity(format_quantity(resource, milli)).milli == milli
        assert amount(resource, milli).text
