"""Keep the policy in force up to date. An invalid one never replaces a good one."""

import asyncio
import logging
from dataclasses import replace
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, Info

from tierkeeper.files.errors import InputError
from tierkeeper.policy.contract import Policy
from tierkeeper.policy.loading import policy_from_file
from tierkeeper.server.admitter import Admitter
from tierkeeper.server.file_watch import changes

log = logging.getLogger(__name__)


class PolicyInForce:
    def __init__(self, admitter: Admitter, registry: CollectorRegistry) -> None:
        self._admitter = admitter
        self._revision = Info("tierkeeper_policy", "The policy in force.", registry=registry)
        self._invalid = Gauge(
            "tierkeeper_policy_invalid",
            "1 while the latest policy is invalid and an earlier one is in force.",
            registry=registry,
        )
        self.adopt(admitter.pipeline.policy)

    def adopt(self, policy: Policy) -> None:
        self._admitter.pipeline = replace(self._admitter.pipeline, policy=policy)
        self._revision.info({"revision": policy.revision, "mode": policy.mode})
        self._invalid.set(0)
        log.info("policy revision %s is in force, in mode %s", policy.revision, policy.mode)
        for notice in policy.notices:
            log.warning("policy: %s", notice)

    def reject(self, problem: str) -> None:
        self._invalid.set(1)
        revision = self._admitter.pipeline.policy.revision
        log.error("invalid policy; keeping the last good one, revision %s: %s", revision, problem)

    async def follow_file(self, path: str, loaded: bytes) -> None:
        # A pipe, as in `--policy <(...)`, can be read only once.
        if not await asyncio.to_thread(Path(path).is_file):
            return
        async for (content,) in changes([path], (loaded,)):
            try:
                if isinstance(content, str):
                    raise InputError(path, content)
                rules = self._admitter.pipeline.rulebook.rules
                self.adopt(await asyncio.to_thread(policy_from_file, content, path, rules))
            except* InputError as errors:
                self.reject("; ".join(map(str, errors.exceptions)))
