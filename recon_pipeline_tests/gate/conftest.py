import json

import pytest

from recon_pipeline.gate.choosing import Choice
from recon_pipeline.gate.outputs import write_outputs
from recon_pipeline.gate.running import Plan, run_gate
from recon_pipeline.gate.summary import summarise_gate
from recon_pipeline.ledger.views.gate_runs import gate_runs

from ..workbench import VALUES, expecting

APP = """
def right(inputs):
    return {"total": inputs["n"]}

def sloppy(inputs):
    return {"total": inputs["n"] + (inputs["n"] % 2)}
"""


class Gate:
    """The gate without its command line, in a project whose application must echo `n` as `total`."""

    def __init__(self, bench):
        self.bench = bench
        self.contract()
        self.app("")

    def contract(self, **more):
        self.bench.set_up(expecting("books", **{"map": {"answer": "outputs"}, **more}), books=VALUES)

    def app(self, source):
        self.bench.write("app.py", APP + source)

    def examples(self, known=0, pending=0, rows=()):
        made = [
            {"inputs": {"n": n}, "metadata": {"key": f"k{n}"}} | ({"outputs": {"total": n}} if n < known else {})
            for n in range(known + pending)
        ]
        self.file = self.bench.write("examples.jsonl", "".join(f"{json.dumps(row)}\n" for row in [*made, *rows]))

    def run(self, target="right", baseline="right", *, choice=None, **changes):
        plan = {"margin": 0.5, "floor": None, "concurrency": 1, "timeout": 60, "commit": "abc123"} | changes
        baseline = f"app:{baseline}" if isinstance(baseline, str) else baseline and str(baseline)
        self.receipt, self.report = run_gate(
            self.bench.project, Plan("app", f"app:{target}", baseline, choice or Choice(self.file), **plan)
        )
        self.said = summarise_gate(self.receipt, self.report.notes)
        self.receipt_file, self.junit, self.summary = write_outputs(self.bench.root / "out", self.receipt, self.said)
        return self.receipt.decision.outcome

    def results(self):
        return [case.candidate.result for case in self.receipt.cases]

    def section(self, title):
        return [line for section in self.said.sections if section.title.startswith(title) for line in section.lines]

    def drop_receipt(self):
        self.bench.write(f"inbox/runs/{self.receipt_file.name}", self.receipt_file.read_bytes())

    def aftermath(self):
        with self.bench.ledger.read() as reader:
            [run] = gate_runs(reader)
        return run

    def by_commit(self):
        with self.bench.ledger.read() as reader:
            return {run.commit: run for run in gate_runs(reader)}

    def counts(self):
        return {state: count for state, count in self.aftermath().states.items() if count}


@pytest.fixture
def gate(bench):
    return Gate(bench)
