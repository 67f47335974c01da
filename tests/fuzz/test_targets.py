"""The fuzz targets, on their seeds and on every input that once found a fault."""

import json
from pathlib import Path
from random import Random

import pytest
import yaml

from dev.fuzz import targets
from dev.fuzz.mutator import Mutator

INPUTS = Path(__file__).with_name("inputs")


@pytest.mark.parametrize("name", targets.NAMES)
def test_seeds_and_a_mutation_of_each_hold(name):
    """The assertions are the target's own."""
    target, rng = targets.load(name), Random(0)
    seeds = target.seeds()
    assert seeds
    mutator = Mutator(seeds)
    for seed in seeds:
        target.run(seed)
        target.run(mutator.mutate(seed, rng) or seed[:-1])


@pytest.mark.parametrize(
    "file", sorted(INPUTS.glob("*/*")), ids=lambda file: f"{file.parent.name}/{file.name}"
)
def test_an_input_that_found_a_fault_holds(file):
    targets.load(file.parent.name).run(file.read_bytes())


@pytest.mark.parametrize(
    ("seed", "parse"),
    [
        (b'{"a": [1, "b"], "c": {}}', lambda data: map(json.loads, data.splitlines())),
        (b"a: [1, b]", yaml.safe_load_all),
    ],
)
def test_the_mutator_keeps_the_syntax(seed, parse):
    mutator = Mutator([seed])
    changed = filter(None, (mutator.mutate(seed, Random(number)) for number in range(100)))
    assert len({repr(list(parse(data))) for data in changed}) > 30
