"""Keep a record of decisions: the decision log, and Events for tenants."""

from pathlib import Path

from prometheus_client import CollectorRegistry

from tierkeeper.admission.request import Request
from tierkeeper.admission.verdict import Verdict
from tierkeeper.cluster.client import Client
from tierkeeper.server.responses import Refusal


class Recorder:
    def __init__(
        self, log_file: Path | None, client: Client | None, registry: CollectorRegistry
    ) -> None:
        """With no `log_file`, records go to stdout. With no `client`, no Events are made."""

    def record(self, request: Request, outcome: Verdict | Refusal, revision: str) -> None:
        """Called on the event loop for every answered review, so it must never wait."""

    async def run(self) -> None:
        """Runs until it is cancelled, at shutdown."""
