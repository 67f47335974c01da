"""/mutate and /validate answer 400, or 200 with a sound response and a readable log record."""

import asyncio
import base64
import json
from functools import cache

import jsonpatch
import msgspec

from dev.fuzz import world
from dev.fuzz.oracles import assert_inert, strict_json
from dev.objects import review
from tierkeeper.admission.pipeline import Pipeline
from tierkeeper.audit.record import Decision, judged, refused
from tierkeeper.policy.loading import policy_from_object
from tierkeeper.server import admission_app
from tierkeeper.server.admitter import Admitter
from tierkeeper.server.responses import Refusal, encode_review
from tierkeeper.state.cluster_state import ClusterState

_PATIENCE_SECONDS = 10


def seeds() -> list[bytes]:
    reviews = [
        review(new, old, uid="1", groups=["team"])
        for obj in world.judged_objects()
        for new, old in ((obj, None), (obj, obj), (None, obj))
    ]
    return [json.dumps(each).encode() for each in reviews]


def run(data: bytes) -> None:
    try:
        request = admission_app._decode(data)
    except admission_app._Rejected as rejected:
        assert rejected.status == 400
        return
    for route in ("mutate", "validate"):
        outcome = asyncio.run(_admitter().admit(route, request, _PATIENCE_SECONDS))
        response = strict_json(encode_review(request, outcome, "r"))["response"]
        assert response["uid"] == request.uid
        assert response["allowed"] != ("status" in response)
        assert_inert(response.get("status", {}).get("message", ""))
        assert_inert("".join(response.get("warnings", ())), allowed="")
        if "patch" in response:
            patch = strict_json(base64.b64decode(response["patch"]))
            assert jsonpatch.apply_patch(request.object, patch) != request.object
        if isinstance(outcome, Refusal):
            record = refused(request, outcome.message, "r")
        else:
            record = judged(request, outcome, "r")
        logged = msgspec.json.decode(msgspec.json.encode(record), type=Decision)
        assert logged.allowed == response["allowed"]


@cache
def _admitter() -> Admitter:
    rulebook, state = world.rulebook(), ClusterState()
    state.load(world.state(), "default")
    policy = policy_from_object(world.policy(), rulebook.rules)
    admitter = Admitter(Pipeline(policy, rulebook, state, "tierkeeper-system", has_backstop=True))
    admitter.policy_loaded.set()
    return admitter
