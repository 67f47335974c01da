"""Run `tierkeeper check` as a user would, and make the objects that its tests share."""

import json

from dev.objects import complete, pod, workload
from dev.webhook import policy_object, tierkeeper
from tierkeeper.files.writing import dump_yaml

PROD_ONLY = {
    "profiles": [
        {
            "name": "online",
            "namespaceSelector": {"matchLabels": {"env": "prod"}},
            "priority": {"allowed": ["high", "standard"], "default": "standard"},
            "resources": {"defaultRequest": {"cpu": "100m", "memory": "64Mi"}},
        }
    ]
}


def write(path, *objects):
    path.write_text(dump_yaml(objects))
    return path


def policy_file(folder, spec, name="policy.yaml"):
    return write(folder / name, policy_object(spec))


def deployment(*containers, **fields):
    return workload("Deployment", pod(*containers, **fields))


def template(**spec):
    return {"spec": {"containers": [complete()], **spec}}


def reported(*arguments, command=("check",), **options):
    """The exit code and the JSON report."""
    done = tierkeeper(*command, *arguments, "-o", "json", **options)
    assert done.stdout and "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def denials(report):
    """The denying rules of each denied object, by its name."""
    return {
        result["name"]: sorted({f["rule"] for f in result["findings"] if f["mode"] == "enforce"})
        for result in report["results"]
        if not result["allowed"]
    }


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)
