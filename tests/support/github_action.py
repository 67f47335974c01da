"""Run a step of action.yml as GitHub's runner does."""

import re
import subprocess

import yaml

from dev.processes import isolated_environment
from dev.tools import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def run_step(step, workspace, inputs, **variables):
    defaults = {name: entry.get("default", "") for name, entry in ACTION["inputs"].items()}
    values = defaults | inputs
    runner = {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_WORKSPACE": str(workspace),
        "GITHUB_OUTPUT": str(workspace / "output"),
        "GITHUB_STEP_SUMMARY": str(workspace / "summary"),
        "RUNNER_TEMP": str(workspace / "temp"),
    }
    for name, expression in step["env"].items():
        runner[name] = values[re.fullmatch(r"\$\{\{ inputs\.(\S+) \}\}", expression)[1]]
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=workspace,
        env=isolated_environment(**runner | variables),
        capture_output=True,
        text=True,
    )
