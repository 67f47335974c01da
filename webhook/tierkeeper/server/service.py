"""Put the webhook together and run it until a signal arrives."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tierkeeper.admission.pipeline import Pipeline
from tierkeeper.cluster.client import Client
from tierkeeper.cluster.credentials import Credentials
from tierkeeper.cluster.live_state import LiveState
from tierkeeper.cluster.reservations import Ledger
from tierkeeper.server.admission_app import AdmissionApp
from tierkeeper.server.admitter import Admitter
from tierkeeper.server.configuration import Configuration, PolicyText
from tierkeeper.server.listener import Listener
from tierkeeper.server.metrics import Metrics
from tierkeeper.server.policy_status import publish_status
from tierkeeper.server.quota_gate import QuotaGate
from tierkeeper.server.recording import Recorder
from tierkeeper.server.status_app import bare_app, status_app
from tierkeeper.tls.cert_dir import server_context

log = logging.getLogger(__name__)

Chore = Coroutine[Any, Any, None]


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    status_port: int
    cert_dir: Path
    reservation_seconds: float
    credentials: Credentials | None  # None: the pipeline's state is all there is
    policy_file: tuple[str, bytes] | None  # its path, and what it held when it was loaded
    policy_text: PolicyText
    bundles: dict[str, bytes]  # likewise
    decision_log: Path | None


async def serve(pipeline: Pipeline, settings: Settings) -> None:
    tls = server_context(settings.cert_dir, settings.host, pipeline.own_namespace)
    async with AsyncExitStack() as stack:
        live = None
        if settings.credentials:
            live = LiveState(await stack.enter_async_context(Client(settings.credentials)))
            pipeline = replace(pipeline, state=live.state)
        admitter, metrics = Admitter(pipeline, live), Metrics()
        recorder = Recorder(settings.decision_log, live.client if live else None, metrics.registry)
        reviews = AdmissionApp(admitter, metrics, recorder, bare_app())
        probes = status_app(admitter.not_ready, metrics.registry)
        webhook = Listener(reviews, settings.host, settings.port, tls)
        status = Listener(probes, settings.host, settings.status_port, None)
        chores = [recorder.run(), *_configuration_chores(admitter, settings, metrics)]
        if live:
            ledger = Ledger(live.client, pipeline.own_namespace)
            admitter.gate = QuotaGate(
                live, ledger, lambda: admitter.pipeline, settings.reservation_seconds
            )
            chores += [admitter.gate.run(), *(watch.run() for watch in live.watches.values())]
        log.info("listening on %s, port %d; status on %d", settings.host, webhook.port, status.port)
        await _run_until_signal([webhook, status], chores)


def _configuration_chores(admitter: Admitter, settings: Settings, metrics: Metrics) -> list[Chore]:
    configuration = Configuration(admitter, metrics.registry, settings.policy_text)
    chores: list[Chore] = []
    if admitter.live and not settings.policy_file:
        chores.append(configuration.follow_policy_resource(admitter.live.client))
        chores.append(publish_status(admitter, configuration, admitter.live))
    else:
        configuration.announce()
    if settings.policy_file:
        chores.append(configuration.follow_policy_file(*settings.policy_file))
    if settings.bundles:
        chores.append(configuration.follow_bundles(settings.bundles))
    return chores


async def _run_until_signal(listeners: list[Listener], chores: list[Chore]) -> None:
    """A chore that crashes ends the process: a dead watch would give wrong answers for ever."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as group:
        background = [group.create_task(chore) for chore in chores]
        serving = [group.create_task(listener.listen()) for listener in listeners]
        await stop.wait()
        for listener in listeners:
            listener.should_exit = True
        await asyncio.wait(serving)
        for task in background:
            task.cancel()
