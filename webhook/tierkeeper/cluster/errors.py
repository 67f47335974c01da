"""How talking to the API server can fail."""


class ClusterError(Exception):
    """`status` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
