"""Publish in the CapacityPolicy's status what is in force."""

from tierkeeper.cluster.live_state import LiveState
from tierkeeper.server.admitter import Admitter
from tierkeeper.server.configuration import Configuration


async def publish_status(admitter: Admitter, configuration: Configuration, live: LiveState) -> None:
    """Runs for as long as the server does."""
