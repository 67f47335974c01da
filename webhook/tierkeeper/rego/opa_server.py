"""The other engine: an OPA server, through opa-python-client."""

import json
import re
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec
from opa_client.opa import OpaClient

from tierkeeper.rego.bundle import ENTRYPOINT, Bundle
from tierkeeper.rego.errors import EngineError
from tierkeeper.rego.wasm import TIME_LIMIT_SECONDS

# A call holds up every other review, so a server that has just failed is not asked again at once.
_PAUSE_SECONDS = 0.5
# The server compiles at each upload, which can take longer than any evaluation should.
_UPLOAD_SECONDS = 5.0
_PACKAGE = re.compile(r"^[ \t]*package\s+(\w+)", re.MULTILINE)


class OpaServerEngine:
    """The bundle is uploaded under a root named after its contents.

    So it cannot clash with the server's own policies, or with another version's during an upgrade.
    """

    def __init__(
        self, bundle: Bundle, url: str, token: str = "", seconds: float = TIME_LIMIT_SECONDS
    ) -> None:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        self._url = url
        self._seconds = seconds
        self._client = OpaClient(
            host=parts.hostname if ":" not in (parts.hostname or "") else f"[{parts.hostname}]",
            port=parts.port or (443 if secure else 80),
            ssl=secure,
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=seconds,
            retries=0,
        )
        self._root = f"tierkeeper_{bundle.digest}"
        self._data = json.loads(bundle.data)
        self._modules = _rerooted(bundle, self._root, self._data)
        self._paused_until = 0.0
        self._last_failure = ""

    def evaluate(self, document: bytes) -> bytes:
        if time.monotonic() < self._paused_until:
            raise EngineError(self._last_failure)
        facts, started = json.loads(document), time.monotonic()
        try:
            answer = self._query(facts)
            if "result" not in answer:
                # The server is new to us, or has restarted empty.
                self._client.timeout = max(self._seconds, _UPLOAD_SECONDS)
                try:
                    self._upload()
                finally:
                    self._client.timeout = self._seconds
                answer = self._query(facts)
        # The client's errors share no base class.
        except Exception as error:
            self._last_failure = f"the OPA server at {self._url} failed: {error}"
            if time.monotonic() - started >= self._seconds:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            raise EngineError(self._last_failure) from error
        if "result" not in answer:
            raise EngineError("the Rego result is undefined")
        return msgspec.json.encode(answer["result"])

    def _query(self, facts: Any) -> dict[str, Any]:
        package, _, rule = f"{self._root}/{ENTRYPOINT}".rpartition("/")
        answer: dict[str, Any] = self._client.query_rule(facts, package, rule)
        return answer

    def _upload(self) -> None:
        if self._data:
            self._client.update_or_create_data(self._data, self._root)
        # The entrypoint goes last, so that no one gets an answer from half of the rules.
        entry = f"package {self._root}.{ENTRYPOINT.rpartition('/')[0].replace('/', '.')}\n"
        last = [name for name, source in self._modules.items() if entry in source]
        waiting = sorted(self._modules.keys() - set(last))
        while waiting:
            # A module is refused until the functions that it calls are there.
            refusals = {name: error for name in waiting if (error := self._put(name))}
            if len(refusals) == len(waiting):
                raise refusals[waiting[0]]
            waiting = list(refusals)
        for name in last:
            if error := self._put(name):
                raise error

    def _put(self, name: str) -> Exception | None:
        try:
            self._client.update_policy_from_string(
                self._modules[name], f"{self._root}/{name}", rego_compat=False
            )
        except OSError:
            raise
        except Exception as error:
            return error
        return None


def _rerooted(bundle: Bundle, root: str, data: dict[str, Any]) -> dict[str, str]:
    """References to data that the bundle does not hold are left to mean the server's own."""
    sources = {name: text.decode() for name, text in bundle.files.items() if name.endswith(".rego")}
    own = {*data, *(top for source in sources.values() for top in _PACKAGE.findall(source))}
    keys = "|".join(map(re.escape, own))
    reference = re.compile(rf'(?<![\w.])data(?=\.(?:{keys})\b|\[\s*["`](?:{keys})["`])')
    return {
        name: reference.sub(f"data.{root}", _PACKAGE.sub(rf"package {root}.\1", source, count=1))
        for name, source in sources.items()
    }
