"""Calls a second of an LLM judge, against a loopback endpoint with a fixed latency and synthetic runs.

Run: python benchmarks/judge_throughput.py [--concurrency 8 32] [--latency 1.0] [--seconds 60]

It times the calls, from the first request to the last reply, and the whole judging step, which also starts
workers, builds prompts and writes the ledger. Exits with 1 if the whole step is under 90% of concurrency / latency.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from recon_pipeline.defs.steps import contract_snapshots, judge_scores, production_runs

sys.path.insert(0, str(Path(__file__).parent.parent))

from recon_pipeline_tests.model_standin import ModelStandIn, agreeable
from recon_pipeline_tests.workbench import Bench, trace

TARGET = 0.9
CONTRACT = {"runs": {"name": "app"}, "checks": {"polite": {"use": "llm_rubric", "model": "m", "rubric": "Be polite."}}}


def measure(concurrency: int, latency: float, runs: int) -> tuple[float, float]:
    """The seconds of the calls and of the whole step, at one call a run."""
    endpoint = ModelStandIn()
    replied: list[float] = []

    def answer(request: dict[str, Any]) -> Any:
        replied.append(time.perf_counter())
        return agreeable(request)

    endpoint.latency, endpoint.answer = latency, answer
    os.environ.update(endpoint.env)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench.settings(judges={"concurrency": concurrency, "daily_calls": runs, "daily_tokens": runs * 10_000})
        bench.contract(CONTRACT)
        bench.runs(*(trace(str(n), {"answer": f"Parcel {n} is on its way. " * 20}) for n in range(runs)))
        contract_snapshots(job := bench.job())
        production_runs(job)

        started = time.perf_counter()
        judge_scores(job)
        seconds = time.perf_counter() - started

        scored = sum(row["check"] == "polite" and row["score"] is not None for row in bench.table("scores"))
    endpoint.stop()
    if (scored, len(endpoint.requests)) != (runs, runs) or endpoint.most_in_flight > concurrency:
        sys.exit(
            f"{runs} runs gave {scored} scores in {len(endpoint.requests)} calls, {endpoint.most_in_flight} at once"
        )
    return max(replied) - min(replied) + latency, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--latency", type=float, default=1.0, help="seconds that the endpoint takes for a call")
    parser.add_argument("--seconds", type=float, default=60, help="how long each measurement would take at best")
    options = parser.parse_args()

    print("| Concurrency | Latency | Calls | Seconds | Of the limit, while calling | Whole step |")
    print("|---" * 6 + "|")
    shares = []
    for concurrency in options.concurrency:
        limit = concurrency / options.latency
        runs = max(1, round(limit * options.seconds))
        calling, seconds = measure(concurrency, options.latency, runs)
        shares.append(runs / seconds / limit)
        figures = f"{runs:,} | {seconds:.1f} | {runs / calling / limit:.1%} | {shares[-1]:.1%}"
        print(f"| {concurrency} | {options.latency:g} s | {figures} |")
    sys.exit(min(shares) < TARGET)


if __name__ == "__main__":
    main()
