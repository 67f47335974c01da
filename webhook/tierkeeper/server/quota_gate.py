"""Admit quota writes so that the sums hold across replicas.

Each round reads the ledger, then lists the quotas from the API server, judges every waiting write
against the worst of what is stored and reserved, and reserves those that pass by compare-and-swap.
A write admitted earlier is in the list or the ledger; one admitted meanwhile makes the swap fail.
No watch takes part, so a lagging one cannot matter.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from msgspec.structs import replace

from tierkeeper.admission.pipeline import Pipeline
from tierkeeper.admission.quotas import QuotaWrite
from tierkeeper.admission.verdict import Verdict
from tierkeeper.cluster.errors import ClusterError
from tierkeeper.cluster.live_state import LiveState
from tierkeeper.cluster.reservations import Ledger, Reservation
from tierkeeper.quota.model import RESOURCE, QuotaKey
from tierkeeper.quota.record import QuotaRecord
from tierkeeper.server.responses import Refusal

log = logging.getLogger(__name__)

# A write that is blocked only by others in flight waits this long for them to land or fail.
_PATIENCE_SECONDS = 2.0
_RETRY_SECONDS = 0.05
_FIRST_TIDY_SECONDS = 0.25

Outcome = Verdict | Refusal


@dataclass(eq=False)
class _Ticket:
    write: QuotaWrite
    dry_run: bool
    patient_until: float
    outcome: asyncio.Future[Outcome]


class QuotaGate:
    def __init__(
        self, live: LiveState, ledger: Ledger, pipeline: Callable[[], Pipeline], lifetime: float
    ) -> None:
        self._live = live
        self._ledger = ledger
        self._pipeline = pipeline
        self._lifetime = lifetime
        self._waiting: list[_Ticket] = []
        self._arrival = asyncio.Event()
        self._ledger_has_entries = False

    async def admit(self, write: QuotaWrite, dry_run: bool, seconds: float) -> Outcome:
        pipeline = self._pipeline()
        cached = pipeline.state.quota_records()
        if write.old and not pipeline.quota_judge([write], cached).changes_anything(write):
            return Verdict()
        try:
            async with asyncio.timeout(seconds):
                if pipeline.quota_judge([write], {}).claims_more(write):
                    await self._live.listed([pipeline.state.nodes, pipeline.state.pods])
                patience = time.monotonic() + min(_PATIENCE_SECONDS, seconds / 2)
                ticket = _Ticket(write, dry_run, patience, asyncio.Future())
                self._waiting.append(ticket)
                self._arrival.set()
                return await ticket.outcome
        except TimeoutError:
            loaded = pipeline.state.nodes.known and pipeline.state.pods.known
            cause = "the API server is slow" if loaded else "nodes and pods are still loading"
            return self._unreserved(write, cached, cause)

    async def run(self) -> NoReturn:
        tidy_in = _FIRST_TIDY_SECONDS
        while True:
            # Entries are cleared soon after their writes land, even if no other write follows.
            with suppress(TimeoutError):
                async with asyncio.timeout(tidy_in if self._ledger_has_entries else None):
                    await self._arrival.wait()
            self._arrival.clear()
            batch = self._waiting = [each for each in self._waiting if not each.outcome.done()]
            tidy_in = _FIRST_TIDY_SECONDS if batch else min(tidy_in * 2, self._lifetime / 4)
            batch = list(batch)
            try:
                await self._round(batch)
            except Exception as error:
                for ticket in batch:
                    if not ticket.outcome.done():
                        ticket.outcome.set_exception(error)
            if any(not ticket.outcome.done() for ticket in batch):
                await asyncio.sleep(_RETRY_SECONDS * random.uniform(0.2, 1.5))
                self._arrival.set()

    async def _round(self, batch: list[_Ticket]) -> None:
        now, stored = time.time(), self._pipeline().state.quota_records()
        try:
            try:
                snapshot = await self._ledger.read()
            finally:
                stored = await self._live.stored_quotas()
            standing = [entry for entry in snapshot.reservations if entry.is_open(stored, now)]
            outcomes, granted = await self._decide(batch, stored, standing)
            if granted or (not batch and len(standing) < len(snapshot.reservations)):
                if not await self._ledger.swap(snapshot, standing + granted):
                    return
                self._ledger_has_entries = bool(standing or granted)
            elif not snapshot.reservations:
                self._ledger_has_entries = False
        except ClusterError as error:
            log.warning("cannot reserve in %s: %s", self._ledger, error)
            cause = f"{self._ledger}: {error}"
            outcomes = {t: self._unreserved(t.write, stored, cause) for t in batch}
        for ticket, outcome in outcomes.items():
            if not ticket.outcome.done():
                ticket.outcome.set_result(outcome)

    async def _decide(
        self,
        batch: list[_Ticket],
        stored: Mapping[QuotaKey, QuotaRecord],
        standing: list[Reservation],
    ) -> tuple[dict[_Ticket, Outcome], list[Reservation]]:
        """Tickets that should wait for another round get no outcome."""
        pipeline = self._pipeline()
        in_flight = [
            QuotaWrite(entry.key, QuotaRecord(entry.proposed) if entry.proposed else None, None)
            for entry in standing
        ]
        outcomes: dict[_Ticket, Outcome] = {}
        granted = []
        for ticket in batch:
            write = ticket.write
            await asyncio.sleep(0)
            if write.old is None and write.key in stored:
                # Saying so ourselves spares a reservation that no write would ever settle.
                problem = f'{RESOURCE}.{write.key.group} "{write.key.name}" already exists'
                outcomes[ticket] = Refusal(409, "AlreadyExists", problem)
                continue
            verdict = pipeline.quota_judge([write], stored, in_flight).verdict(write)
            if verdict.allowed:
                if not ticket.dry_run and _enforces_quotas(pipeline):
                    granted.append(self._reservation(write))
                    in_flight.append(write)
            elif in_flight and verdict != pipeline.quota_judge([write], stored).verdict(write):
                if time.monotonic() < ticket.patient_until:
                    continue
                verdict = self._counting_reservations(verdict)
            outcomes[ticket] = verdict
        return outcomes, granted

    def _reservation(self, write: QuotaWrite) -> Reservation:
        subject = write.old or write.new
        return Reservation(
            *write.key,
            uid=subject.uid if subject else "",
            based_on=write.old.resource_version if write.old else "",
            proposed=write.new.essentials() if write.new else None,
            expires=time.time() + self._lifetime,
        )

    def _counting_reservations(self, verdict: Verdict) -> Verdict:
        note = (
            " (this counts reservations for writes that are not stored yet;"
            f" they lapse within {self._lifetime:g} seconds, so a retry may pass)"
        )
        findings = [
            replace(finding, message=finding.message + note)
            if finding.mode == "enforce"
            else finding
            for finding in verdict.findings
        ]
        return replace(verdict, findings=findings)

    def _unreserved(
        self, write: QuotaWrite, stored: Mapping[QuotaKey, QuotaRecord], cause: str
    ) -> Outcome:
        """Without a reservation, only a write that claims nothing more can pass."""
        pipeline = self._pipeline()
        if pipeline.quota_judge([write], {}).claims_more(write) and _enforces_quotas(pipeline):
            problem = f"this quota cannot be reserved right now ({cause}); retry in a moment"
            return Refusal(503, "ServiceUnavailable", problem)
        return pipeline.quota_judge([write], stored).verdict(write)


def _enforces_quotas(pipeline: Pipeline) -> bool:
    return any(
        rule.subject == "quota" and pipeline.policy.rule_mode(rule.id) == "enforce"
        for rule in pipeline.rulebook.rules.values()
    )
