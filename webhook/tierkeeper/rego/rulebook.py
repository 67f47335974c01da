"""All the rules in force."""

from tierkeeper.rego.bundle import Rule, built_in_bundle
from tierkeeper.rego.evaluator import Evaluator
from tierkeeper.rego.wasm import WasmEngine

FACTS_VERSION = 1


class Rulebook:
    def __init__(self) -> None:
        bundle = built_in_bundle()
        self.rules: dict[str, Rule] = bundle.rules
        self.built_in = Evaluator(WasmEngine(bundle))
