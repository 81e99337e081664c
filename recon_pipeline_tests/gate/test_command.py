import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from recon_pipeline.gate.choosing import Choice

from ..workbench import RECON, trace

DOCS = Path(__file__).parents[2] / "docs" / "gate.md"
FILE = ("gate", "app", "--examples", "examples.jsonl")
NASTY = "<img src=x> [a](b) `` @team \x1b[31m\x00 ]]> &\n::error::x"


@pytest.mark.slow
def test_with_a_file_it_needs_no_ledger_and_imports_nothing_heavy(gate):
    gate.examples(10)
    arguments = (*FILE, "--target", "app:right", "--baseline", "app:right")
    done = gate.bench.recon(*arguments, code=3, env={"PYTHONPROFILEIMPORTTIME": "1"}, apart=True)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "msgspec" in imported
    assert not imported & {"duckdb", "pyarrow", "dagster", "langsmith", "pandas", "openai"}
    assert "about 180 more cases" in done.stdout
    assert not gate.bench.project.ledger_file.exists()


def test_a_regression_is_told_in_every_output_and_text_stays_text(gate):
    gate.app(f"def nasty(inputs):\n    if inputs['n'] == 0: raise ValueError({NASTY!r})\n    return sloppy(inputs)")
    gate.examples(12, rows=[{"inputs": {"n": 20}, "metadata": {"key": NASTY}}])
    done = gate.bench.recon(*FILE, "--target", "app:nasty", "--baseline", "app:right", "-o", "out", code=1)
    assert "Newly broken (7)" in done.stdout
    assert "line 2 (k1): differs in total: total is 2, expected 1" in done.stdout
    assert not re.search(r"[\x00\x1b]|^\s*::", done.stdout, re.MULTILINE)

    suite = ElementTree.parse(gate.bench.root / "out/junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["14", "8", "0", "1"]
    assert "<img src=x>" in suite.find("testcase[skipped]").get("name")
    page = MarkdownIt().render((gate.bench.root / "out/summary.md").read_text())
    assert "@team" in page
    assert not re.search(r"img|@team|href", re.sub(r"<code>.*?</code>", "", page))


def test_no_summary_quotes_a_production_input(gate):
    gate.bench.runs(trace("k", {"total": 1}, inputs={"n": "secret"}))
    gate.bench.run()
    gate.app("def strict(inputs):\n    return {'total': int(inputs['n'])}")
    gate.examples(2)
    gate.run("strict", choice=Choice(gate.file, pending=1))
    assert gate.results()[-1] == "failed"
    assert "secret" not in gate.summary.read_text() + gate.junit.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Production's own results are no baseline"),
        (("--baseline", "production"), "neither module:function nor a receipt"),
        (("--baseline", "examples.jsonl"), "not a receipt"),
        (("--min", "90"), "write 90% as 0.9"),
        (("--min", "0.9", "--margin", "nan"), "write 2% as 0.02"),
        (("--min", "0.9", "--experiment"), "needs the dataset in LangSmith"),
    ],
)
def test_bad_options_are_errors_and_leave_no_old_result(gate, arguments, cause):
    gate.examples(1)
    stale = gate.bench.write(".recon/gate/junit.xml", "green")
    assert cause in gate.bench.recon(*FILE, "--target", "app:right", *arguments, code=2).stderr
    assert not stale.exists()


@pytest.mark.slow
def test_the_documented_pytest_usage_passes_and_fails(gate):
    root = gate.bench.root
    (root / "contracts/app.yaml").rename(root / "contracts/invoices.yaml")
    gate.examples(200)
    gate.bench.write("test_gate.py", re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1])
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        subprocess.run([*git, *command], cwd=root, check=True, capture_output=True)
    path = os.pathsep.join([str(Path(RECON).parent), os.environ["PATH"]])
    for candidate, code in (("right", 0), ("sloppy", 1)):
        gate.bench.write("extractor.py", f"from app import right as released, {candidate} as candidate")
        done = subprocess.run(
            [sys.executable, "-m", "pytest"],
            cwd=root,
            env=os.environ | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, "Newly broken" in done.stdout) == (code, bool(code))
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=root, capture_output=True, text=True).stdout.strip()
    assert [json.loads(file.read_text())["commit"] for file in root.glob(".recon/gate/receipt-*")] == [head] * 2
