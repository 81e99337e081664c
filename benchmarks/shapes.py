"""Time, memory and storage on the shapes of real traffic, each at one size and at ten times it. All data is synthetic.

python benchmarks/shapes.py [SHAPE ...] [--size N]      needs about 10 GB of temporary space
"""

import argparse
import base64
import json
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from synthetic_invoices import ACCOUNTING, CONTRACT, add_traffic, start_project
from timing import RECON, measure, seconds, steps

from recon_pipeline import record_outcomes
from recon_pipeline.config.settings import Project
from recon_pipeline.defs.steps import Job, delayed_outcomes
from recon_pipeline.ledger import Ledger

NOW = datetime.now(UTC).replace(microsecond=0)
HEADER = "Invoice,Booked,Amount\n"
APPLICATION = """def extract(inputs):
    return {"fields": {"vendor": "Acme", "total": inputs["number"], "currency": "EUR"}}


def before(inputs):
    return extract({"number": inputs["number"] + 5})
"""


def invoice(number: int, start: datetime, key: str | None = None, **inputs: object) -> dict:
    return {
        "id": f"run-{number}",
        "name": "extract_invoice",
        "start_time": start,
        "end_time": start + timedelta(seconds=2),
        "inputs": {"number": number, **inputs},
        "outputs": {"fields": {"vendor": "Acme", "total": number, "currency": "EUR"}},
        "metadata": {"invoice": key or f"INV-{number}", "release": f"1.{number % 2}"},
    }


def booking(number: int, start: datetime, key: str | None = None) -> str:
    """One in ten differs from its run's amount."""
    return f"{key or f'INV-{number}'},{start + timedelta(seconds=5):%Y-%m-%d %H:%M:%S},{number + (number % 10 == 3)}\n"


def spread(count: int) -> list[tuple[int, datetime]]:
    return [(number, NOW - timedelta(days=11 - 10 * number / count)) for number in range(count)]


def write_runs(root: Path, runs: Iterable[dict], name: str = "runs") -> None:
    with (root / f"inbox/runs/{name}.jsonl").open("wb") as file:
        file.writelines(msgspec.json.encode(run) + b"\n" for run in runs)


def states(root: Path) -> dict[str, int]:
    return json.loads(subprocess.check_output([RECON, "status", "--json"], cwd=root))["contracts"]["invoices"]["states"]


def settled(root: Path) -> int:
    found = states(root)
    return found["CONFIRMED"] + found["DISAGREED"]


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6


def job(root: Path, what: str, *arguments: str) -> float:
    took, peak = measure(root, RECON, *(arguments or ["run"]))
    print(f"  {what}: {took:.1f} s, {peak:.2f} GB" + ("" if arguments else f" ({steps(root)})"), flush=True)
    return took


def every_command(root: Path, count: int, inputs: Callable[[], dict]) -> None:
    start_project(root)
    write_runs(root, (invoice(*one, **inputs()) for one in spread(count)))
    (root / "inbox/accounting/all.csv").write_text(
        HEADER + "".join(booking(*o) for o in spread(count)[: count * 7 // 10])
    )
    (root / "app.py").write_text(APPLICATION)
    job(root, f"{count:,} runs")
    assert settled(root) == count * 7 // 10
    job(root, "nothing new")
    examples = sum(1 for _ in (root / ".recon/datasets/invoices-verified.jsonl").open("rb"))
    job(
        root,
        f"gate on {examples:,} examples",
        "gate",
        "invoices",
        "--target",
        "app:extract",
        "--baseline",
        "app:before",
    )
    shutil.copy(next((root / ".recon/gate").glob("receipt-*")), root / "inbox/runs")
    job(root, "reading its receipt")
    for command in (
        "status", "explain INV-3", "report", "breakdown invoices", "review", "compare invoices 1.0 1.1",
        "try invoices", "export examples --output examples.jsonl", "export runs --include inputs --output runs.jsonl",
        "verify --replay", "backup", f"erase INV-{count * 7 // 10 - 1} --yes",
    ):  # fmt: skip
        job(root, command.partition(" --")[0], *command.split())


def images(root: Path, count: int) -> None:
    chance = random.Random(0)
    every_command(root, count, lambda: {"image": base64.b64encode(chance.randbytes(750_000)).decode()})


def chats(root: Path, count: int) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(5_000)]
    texts = [" ".join(chance.choices(words, k=280)) for _ in range(20_000)]

    def inputs() -> dict:
        said = enumerate(chance.choices(texts, k=101))
        return {"messages": [{"role": "assistant" if turn % 2 else "user", "content": text} for turn, text in said]}

    every_command(root, count, inputs)


def one_key(root: Path, count: int) -> None:
    dated = {"key": ["Invoice"], "observed_at": "Booked"}
    sources = {
        "values": ACCOUNTING,
        "undated values of a shared key": {"key": ["Invoice"], "value": ACCOUNTING["value"], "shared_key": True},
        "labels": dated | {"label": {"column": "Amount", "right": {"above": 100}}},
        "events": dated | {"event": "wrong", "covers": "until_name"},
    }
    for kind, source in sources.items():
        took = []
        for key in (None, "INV-1"):
            start_project(project := root / f"{kind} {key}", sources={"accounting": source})
            write_runs(project, (invoice(*one, key) for one in spread(count)))
            rows = "".join(booking(*one, key) for one in spread(count))
            (project / f"inbox/accounting/{NOW:%Y-%m-%d}.csv").write_text(HEADER + rows)
            took.append(job(project, f"{kind}, {'one key' if key else 'distinct keys'}"))
        print(f"  {kind}: {took[1] / took[0]:.2f} times distinct keys")


def small_files(root: Path, count: int) -> None:
    took, ticks = [], []
    rows = [
        dict(zip(HEADER.strip().split(","), booking(*one).strip().split(","), strict=True)) for one in spread(count)
    ]
    for files in ([rows], [[row] for row in rows]):
        write_runs(project := start_project(root / str(len(files))), (invoice(*one) for one in spread(count)))
        for some in files:
            record_outcomes("accounting", some, project=project)
        took.append(job(project, f"{count:,} rows in {len(files):,} files"))
        assert settled(project) == count
        ticks.append(median(seconds(project, "run") for _ in range(3)))
    print(f"  {took[1] / took[0]:.2f} times one file. With nothing new: {ticks[1]:.1f} s against {ticks[0]:.1f} s")


def cumulative(root: Path, daily: int) -> None:
    runs = spread(30 * daily)
    rows = [booking(*one) for one in runs]
    ways = {
        "only the new rows": (True, "{}.csv"),
        "a new name each day": (False, "{}.csv"),
        "one name": (False, "all.csv"),
    }
    for way, (is_only_new, name) in ways.items():
        write_runs(project := start_project(root / way), (invoice(*one) for one in runs))
        for day in range(1, 31):
            text = "".join(rows[(day - 1) * daily if is_only_new else 0 : day * daily])
            (project / "inbox/accounting" / name.format(day)).write_text(HEADER + text)
            if day < 29:
                ingest(project)
            elif day == 29:
                seconds(project, "run")
        job(project, f"day 30, {way}")
        assert settled(project) == len(runs)
        print(f"    ledger: {megabytes(project / '.recon/ledger.duckdb'):.0f} MB")


def ingest(root: Path) -> None:
    project = Project.self_contained(root)
    delayed_outcomes(Job(project, project.load_settings(), Ledger.of(project, create=True)))


def idle(root: Path, count: int) -> None:
    add_traffic(start_project(root), 0, 2_000)
    for number in range(1, count):
        (root / f"contracts/invoices{number}.yaml").write_text(yaml.safe_dump(CONTRACT | {"dataset": f"d{number}"}))
    job(root, f"{count} contracts")
    seconds(root, "run")
    before = megabytes(root / ".recon")
    took = median(seconds(root, "run") for _ in range(5))
    print(f"  nothing new: {took:.1f} s and {(megabytes(root / '.recon') - before) * 200:.0f} kB a job ({steps(root)})")


def parquet(root: Path, count: int) -> None:
    def repeated(text: str, count: int) -> pa.Array:
        return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), count), [text])

    table = pa.table({"Invoice": repeated("x" * 10**6, count), "Booked": repeated("", count), "Amount": [1] * count})
    pq.write_table(table, file := start_project(root) / "inbox/accounting/rows.parquet", store_schema=False)
    started = time.perf_counter()
    said = subprocess.run([RECON, "check"], cwd=root, capture_output=True, text=True, check=False)
    assert "1,000,000,000 bytes" in said.stdout + said.stderr, said
    took = time.perf_counter() - started
    print(f"  {file.stat().st_size / 1e3:.0f} kB that unpack to {count // 1000} GB: refused in {took:.1f} s")
    file.unlink()
    count //= 20
    runs = {"id": [f"run-{number}" for number in range(count)], "start_time": [NOW] * count, "end_time": [NOW] * count}
    runs |= {"name": ["extract_invoice"] * count, "inputs": repeated(json.dumps({"text": "x" * 10**6}), count)}
    pq.write_table(pa.table(runs), root / "inbox/runs/runs.parquet", store_schema=False)
    job(root, f"a run export of {count / 1000:g} GB unpacked")
    assert sum(states(root).values()) == count


SIZES = {images: 150, chats: 500, one_key: 10_000, small_files: 2_000, cumulative: 500, idle: 3, parquet: 4_000}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("shapes", nargs="*")
    parser.add_argument("--size", type=int)
    asked = parser.parse_args()
    for shape, usual in SIZES.items():
        if asked.shapes and shape.__name__ not in asked.shapes:
            continue
        for size in [asked.size] if asked.size else [usual, 10 * usual]:
            print(f"{shape.__name__}, {size:,}", flush=True)
            with tempfile.TemporaryDirectory() as temporary:
                shape(Path(temporary), size)
