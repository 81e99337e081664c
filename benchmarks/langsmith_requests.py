"""What a job asks of LangSmith, against a loopback server that enforces the cloud's rate limits. Runs are synthetic.

Run: python benchmarks/langsmith_requests.py write-back [--runs-a-day 100000]
     python benchmarks/langsmith_requests.py ratings [--ratings-a-day 10000] [--days 14 30]

Waits for a limit are skipped, and added to the seconds shown. The server answers with no network delay.
`write-back` exits with 1 if an hourly job leaves rows waiting.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recon_pipeline.defs import steps
from recon_pipeline.langsmith import pacing

sys.path.insert(0, str(Path(__file__).parent.parent))

from recon_pipeline_tests.langsmith_loop.projects import connect, delete_feedback, serve
from recon_pipeline_tests.langsmith_standin import StandIn
from recon_pipeline_tests.workbench import LABELS, Bench, ago, expecting, run_id, trace


@contextmanager
def project() -> Iterator[tuple[Bench, StandIn]]:
    server = StandIn()
    os.environ.update(server.env)
    pacing.clock = server.clock
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder)), server
    server.stop()


def measure(label: str, step: steps.Step, bench: Bench, server: StandIn) -> None:
    server.requests.clear()
    started = server.clock.now()
    report = step(bench.job())
    kinds = Counter(request.method if request.is_write else "reads" for request in server.requests)
    refused = sum(request.status == 429 for request in server.requests)
    print(
        f"{label}: {len(server.requests):,} requests {dict(kinds)}, {refused} refused, "
        f"{server.clock.now() - started:.0f} s, {dict(report.counts)}",
        *report.problems,
        flush=True,
    )


def write_back(runs_a_day: int) -> bool:
    """Hourly jobs under a contract with two checks and one source, which labels every run an hour later."""
    hourly = round(runs_a_day / 24)
    with project() as (bench, server):
        contract = expecting("qa", checks={"grounded": "lexical_grounding"})
        connect(bench, contract, {"qa": LABELS}, write=["feedback"], look_back="1d")

        def arrive(hour: int) -> None:
            names = (f"{hour} {n}" for n in range(hourly))
            serve(
                server,
                *(trace(name, context=[f"answer {name}"], age=0.01 + n / 1e6) for n, name in enumerate(names)),
            )

        def label(says: str, age: float) -> None:
            bench.rows(f"qa/{says}.csv", "id,at,ok", *((f"1 {n}", ago(age), says) for n in range(hourly)))

        def job(name: str) -> int:
            for step in (steps.contract_snapshots, steps.production_runs, steps.judge_scores, steps.delayed_outcomes):
                step(bench.job())
            steps.reconciliations(bench.job())
            server.clock.wait_until(server.clock.now() + 60)
            measure(name, steps.langsmith_feedback, bench, server)
            waiting = sum(row["status"] == "waiting" for row in bench.table("outbox"))
            print(f"  {waiting:,} rows left waiting", flush=True)
            return waiting

        arrive(1)
        left = job(f"{hourly:,} new runs")
        arrive(2)
        label("yes", 0.005)
        left += job(f"{hourly:,} new runs, and truth for {hourly:,}")
        label("no", 0.004)
        left += job(f"truth revised for {hourly:,}")
    return not left


def ratings(ratings_a_day: int, days: int) -> None:
    """The first job, and one an hour later: an hour's new ratings, and ten recent ones each edited and deleted."""
    with project() as (bench, server):
        connect(bench, {"runs": {"name": "app"}}, {"thumbs": {"feedback": "thumbs"}}, look_back="2h")

        def rate(numbers: range) -> list[str]:
            ages = {str(n): max(0, n) / ratings_a_day for n in numbers}
            serve(server, *(trace(name, age=age + 0.001) for name, age in ages.items()))
            return [server.give_feedback(run_id(n), "thumbs", score=1, created_at=ago(age)) for n, age in ages.items()]

        given = rate(range(ratings_a_day * days))
        steps.production_runs(bench.job())
        measure(f"{days} days of ratings, first job", steps.delayed_outcomes, bench, server)
        rate(range(-ratings_a_day // 24, 0))
        for edited, deleted in zip(given[:10], given[10:20], strict=True):
            server.edit_feedback(edited, score=0)
            delete_feedback(server, deleted)
        measure(f"{days} days of ratings, next job", steps.delayed_outcomes, bench, server)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["write-back", "ratings"])
    parser.add_argument("--runs-a-day", type=int, default=100_000)
    parser.add_argument("--ratings-a-day", type=int, default=10_000)
    parser.add_argument("--days", type=int, nargs="+", default=[14, 30])
    arguments = parser.parse_args()
    if arguments.what == "write-back":
        return 0 if write_back(arguments.runs_a_day) else 1
    for days in arguments.days:
        ratings(arguments.ratings_a_day, days)
    return 0


if __name__ == "__main__":
    sys.exit(main())
