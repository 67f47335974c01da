"""Usage: python -m dev.fuzz.worker TARGET FAULTS CORPUS [LIBFUZZER FLAG...]"""

import hashlib
import sys
import traceback
from pathlib import Path
from random import Random

import atheris

from dev.fuzz import targets
from dev.fuzz.mutator import Mutator

_SHARE_OF_BYTE_MUTATIONS = 0.2


def main(name: str, faults: str, corpus: str, *flags: str) -> None:
    with atheris.instrument_imports(include=["tierkeeper"]):
        target = targets.load(name)
        seeds = target.seeds()
        # Some modules are imported on first use.
        for seed in seeds:
            target.run(seed)
    for number, seed in enumerate(seeds):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    mutator = Mutator(seeds)
    seen = set()

    def run(data: bytes) -> None:
        """Carries on after a fault, and keeps one input for each place that raises."""
        try:
            target.run(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/tierkeeper/" in frame.filename] or frames[-2:]
            place = (type(error), *((frame.filename, frame.lineno) for frame in ours[-2:]))
            if place not in seen:
                seen.add(place)
                file = Path(faults, hashlib.sha256(data).hexdigest()[:12])
                file.write_bytes(data)
                where = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
                print(f"{file}\n  {where}: {error!a:.200}", flush=True)
                traceback.print_exc()

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        rng = Random(seed)
        changed = rng.random() > _SHARE_OF_BYTE_MUTATIONS and mutator.mutate(data, rng)
        return changed if changed and len(changed) <= most else atheris.Mutate(data, most)

    atheris.Setup([name, corpus, *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


main(*sys.argv[1:])
