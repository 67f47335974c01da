"""POST /validate and /mutate. Every pod waits here twice, so this is bare ASGI."""

import logging
import re
import time

import msgspec
from starlette.types import ASGIApp, Receive, Scope, Send

from tierkeeper.admission.request import Request, Review
from tierkeeper.server.admitter import Admitter, Route, Unavailable
from tierkeeper.server.metrics import Metrics
from tierkeeper.server.recording import Recorder
from tierkeeper.server.responses import encode_review

log = logging.getLogger(__name__)

# An update carries two objects of up to 3 MiB each, and the envelope.
MAX_BODY_BYTES = 7 << 20

_ROUTES: dict[str, Route] = {"/validate": "validate", "/mutate": "mutate"}
_REVIEWS = msgspec.json.Decoder(Review)
_TIMEOUT = re.compile(rb"(?:^|&)timeout=([0-9]{1,2})s")
_DEFAULT_TIMEOUT_SECONDS = 10
# The answer must reach the API server before it gives up. It also rounds its timeout up.
_SHARE_OF_TIMEOUT = 0.7
_JSON = b"application/json"
_TEXT = b"text/plain; charset=utf-8"


class _Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class AdmissionApp:
    def __init__(
        self, admitter: Admitter, metrics: Metrics, recorder: Recorder, fallback: ASGIApp
    ) -> None:
        self._admitter = admitter
        self._metrics = metrics
        self._recorder = recorder
        self._fallback = fallback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = _ROUTES.get(scope["path"])
        if route is None:
            await self._fallback(scope, receive, send)
            return
        started = time.perf_counter()
        try:
            request = _decode(await _read_body(scope, receive))
            outcome = await self._admitter.admit(route, request, _seconds_to_answer(scope))
            revision = self._admitter.pipeline.policy.revision
            answer = encode_review(request, outcome, revision)
            self._recorder.record(request, outcome, revision)
        except _Rejected as rejected:
            result, status, message = "malformed", rejected.status, str(rejected)
        except Unavailable as error:
            result, status, message = "unavailable", 503, f"Tierkeeper is not ready: {error}"
        except Exception as error:
            log.exception("a review could not be judged")
            result, status, message = "error", 500, f"Tierkeeper could not judge this: {error}"
        else:
            self._metrics.decided(route, outcome, time.perf_counter() - started)
            await _respond(send, 200, _JSON, answer)
            return
        self._metrics.answered(route, result, time.perf_counter() - started)
        await _respond(send, status, _TEXT, f"{message}\n".encode(errors="replace"))


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    if scope["method"] != "POST":
        raise _Rejected(405, "POST an AdmissionReview here")
    size = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
    chunks = []
    received = 0
    while max(size, received) <= MAX_BODY_BYTES:
        message = await receive()
        chunks.append(message.get("body", b""))
        received += len(chunks[-1])
        if not message.get("more_body") and received <= MAX_BODY_BYTES:
            return b"".join(chunks)
    raise _Rejected(413, f"a review may have at most {MAX_BODY_BYTES >> 20} MiB")


def _decode(body: bytes) -> Request:
    try:
        return _REVIEWS.decode(body).request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _Rejected(400, f"not an admission.k8s.io/v1 AdmissionReview: {error}") from None


def _seconds_to_answer(scope: Scope) -> float:
    match = _TIMEOUT.search(scope["query_string"])
    return (int(match[1]) if match else _DEFAULT_TIMEOUT_SECONDS) * _SHARE_OF_TIMEOUT


async def _respond(send: Send, status: int, content_type: bytes, body: bytes) -> None:
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
