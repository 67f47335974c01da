"""One uvicorn server on a socket of ours, stopped by us and not by signals of its own."""

import socket
import ssl
from collections.abc import Generator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

# The API server closes idle connections after 90 s. Closing first would race with its next call.
KEEP_ALIVE_SECONDS = 120
_BACKLOG = 2048


class ListenError(Exception):
    pass


class Listener(uvicorn.Server):
    def __init__(self, app: ASGIApp, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http="httptools",
                ws="none",
                lifespan="off",
                interface="asgi3",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=10,
                backlog=_BACKLOG,
                ssl_context_factory=(lambda _config, _default: tls) if tls else None,
            )
        )
        self.socket = _listen(host, port)

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    async def listen(self) -> None:
        await self.serve([self.socket])

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield


def _listen(host: str, port: int) -> socket.socket:
    """`::` also takes IPv4, and falls back to it on a node that has no IPv6."""
    try:
        if host == "::":
            if socket.has_dualstack_ipv6():
                return socket.create_server(
                    (host, port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG
                )
            host = "0.0.0.0"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise ListenError(f"cannot listen on {host}:{port}: {error.strerror}") from error
