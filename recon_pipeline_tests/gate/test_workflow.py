import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from ..workbench import RECON
from .test_command import DOCS

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")


def git(folder, *arguments):
    return subprocess.run([*GIT, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.slow
@pytest.mark.parametrize(("wrong_every", "code"), [(10, 0), (5, 1)])
def test_the_documented_workflow_compares_with_the_merge_base(gate, tmp_path_factory, wrong_every, code):
    root, (workspace, temp) = gate.bench.root, (tmp_path_factory.mktemp(name) for name in ("workspace", "temp"))

    def commit(every, message):
        source = (
            f"# {message}\ndef extract(inputs):\n    return {{'total': inputs['n'] + (inputs['n'] % {every} == 0)}}"
        )
        gate.bench.write("extractor.py", source)
        git(root, "add", ".")
        git(root, "commit", "-m", message)
        return git(root, "rev-parse", "HEAD")

    (root / "contracts/app.yaml").rename(root / "contracts/invoices.yaml")
    gate.examples(200)
    git(root, "init", "-b", "main")
    start = commit(10, "start")
    commit(1000, "the base branch gets better")
    git(root, "checkout", "-b", "change", start)
    head = commit(wrong_every, "the pull request")
    git(workspace, "clone", str(root), ".")
    git(workspace, "checkout", "--detach", head)

    steps = yaml.safe_load(re.search(r"```yaml\n(name: gate.*?)```", DOCS.read_text(), re.DOTALL)[1])["jobs"]["gate"][
        "steps"
    ]
    assert steps[0]["with"]["fetch-depth"] == 0, "the clone above has the whole history"
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(RECON).parent), os.environ["PATH"]]),
        "GITHUB_BASE_REF": "main",
        "GITHUB_WORKSPACE": str(workspace),
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "RUNNER_TEMP": str(temp),
    }
    scripts = [step["run"] for step in steps if "run" in step and not step["run"].startswith("pip install")]
    codes = [
        subprocess.run(["bash", "-e", "-c", script], cwd=workspace, env=environment).returncode for script in scripts
    ]
    assert codes == [0, code, 0]
    receipts = [*temp.glob("before/receipt-*"), *workspace.glob("gate/receipt-*")]
    assert [json.loads(path.read_text())["commit"] for path in receipts] == [start, head]
    assert ("REGRESSION" in (temp / "summary").read_text()) == bool(code)
