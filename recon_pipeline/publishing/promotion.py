"""Turning settled runs that have a reference into examples."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from recon_pipeline.contracts.masking import RULES, mask_example
from recon_pipeline.contracts.pinned import latest_snapshots, load_snapshots
from recon_pipeline.contracts.snapshot import Dataset, Snapshot, Terms
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.files import remove_drafts, written_whole
from recon_pipeline.core.records import Report, canonical, digest, hash_fraction
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.ledger import Batch, Contents, Ledger, Row, sql_file
from recon_pipeline.ledger.views.examples import live_examples
from recon_pipeline.publishing.examples import example_of
from recon_pipeline.publishing.membership import choose_members

TEST_SHARE = 0.3
_FROM_THE_RUN = (
    "dataset", "example_id", "inputs_hash", "run_id", "contract", "contract_hash", "origin", "corrected", "built_from"
)  # fmt: skip


def promote(ledger: Ledger, datasets_folder: Path, masks: Masks) -> Report:
    """Today's contract says where examples go and what is masked, whichever snapshot settled their runs."""
    report = Report()
    with ledger.exclusively("promotion"):
        with ledger.write("examples") as batch:
            snapshots = load_snapshots(batch)
            if not any(snapshot.terms.dataset for snapshot in snapshots.values()):
                return report
            for terms in _filling_a_dataset(batch):
                assert terms.dataset
                today = replace(terms, mask=masks.get(terms.name))
                report.counts["changes"] += _promote(batch, today, terms.dataset, snapshots)
        remove_drafts(datasets_folder / "*.jsonl")
        _write_dataset_files(ledger, datasets_folder)
    return report


def _filling_a_dataset(batch: Batch) -> list[Terms]:
    """A renamed contract takes its dataset over from the deleted one."""
    latest = latest_snapshots(batch)
    by_precedence = batch.column("SELECT contract FROM current_pins ORDER BY contract_hash IS NOT NULL, batch")
    every = [latest[contract].terms for contract in by_precedence]
    return list({terms.dataset.name: terms for terms in every if terms.dataset}.values())


def _candidates(batch: Batch, contract: str, dataset: Dataset) -> list[Row]:
    """The members, and as many corrected and confirmed runs as the dataset could hold, the latest truth first."""
    depth = 2 * dataset.max
    while True:
        batch.execute(sql_file(__package__, "promotable"), contract=contract, dataset=dataset.name, depth=depth)
        looked_at = batch.pairs("SELECT corrected, count(*) FROM latest_truth GROUP BY 1")
        found = batch.pairs("SELECT corrected, count(*) FROM promotable WHERE is_latest GROUP BY 1")
        if all(runs < depth or found.get(corrected, 0) >= dataset.max for corrected, runs in looked_at.items()):
            break
        depth *= 16  # many runs repeat an input
    return batch.rows(
        """FROM promotable WHERE is_member OR is_latest
        QUALIFY is_member OR row_number() OVER (PARTITION BY corrected ORDER BY known_at DESC, run_id) <= $cap
        ORDER BY known_at DESC, run_id""",
        cap=dataset.max,
    )


def _promote(batch: Batch, terms: Terms, dataset: Dataset, snapshots: Mapping[str, Snapshot]) -> int:
    candidates = _candidates(batch, terms.name, dataset)
    members = {
        row["example_id"]: row
        for row in batch.rows(
            "SELECT * EXCLUDE (batch) REPLACE (example_id::VARCHAR AS example_id, built_from::VARCHAR AS built_from)"
            " FROM current_examples WHERE live AND (dataset = $dataset OR contract = $contract)",
            dataset=dataset.name,
            contract=terms.name,
        )
    }
    retired_today = batch.value(
        """SELECT count(*) FROM examples JOIN batch_times USING (batch)
        WHERE NOT live AND dataset = $dataset AND recorded_at > $now - INTERVAL 24 HOUR""",
        dataset=dataset.name,
        now=batch.now,
    )
    # An erased example's id stays taken in LangSmith, so its input comes back under another.
    erased_ids = batch.pairs(
        """SELECT inputs_hash, count(DISTINCT example_id) FROM examples SEMI JOIN erased_examples USING (example_id)
        WHERE dataset = $dataset GROUP BY 1""",
        dataset=dataset.name,
    )
    chosen = {
        digest([dataset.name, row["inputs_hash"], erased_ids.get(row["inputs_hash"], 0)]): row
        for row in choose_members(candidates, dataset.max, retired_today)
    }
    masked_by = terms.mask and [terms.mask, RULES]
    for example_id, row in chosen.items():
        facts = [row["run_id"], row["judgement"], row["reference_hash"], row["corrected"], masked_by]
        row |= {"example_id": example_id, "dataset": dataset.name, "built_from": digest(facts)}
    stale = [row for key, row in chosen.items() if row["built_from"] != members.get(key, {}).get("built_from")]
    evidence = load_evidence(batch, terms.name, (row["run_id"] for row in stale)) if stale else {}
    hashes = [row["reference_hash"] for row in stale if row["reference_hash"]]
    references = batch.content("outcome", hashes) | batch.content("review", hashes)
    examples = {
        row["example_id"]: example_of(
            evidence[row["run_id"]], references.get(row["reference_hash"]), snapshots[row["contract_hash"]].terms
        )
        for row in stale
    }
    retired = [
        row | {"live": False} for key, row in members.items() if key not in chosen or not examples.get(key, True)
    ]
    contents, rows = Contents(), []
    for run in stale:
        if example := examples[run["example_id"]]:
            found = evidence[run["run_id"]]
            is_test = hash_fraction(["split", found.label("case") or run["inputs_hash"]]) < TEST_SHARE
            # The example may repeat what a masked field holds elsewhere: in a tool's result, or in another turn.
            masked = mask_example(example, terms.mask, found.recorded)
            rows.append(
                {name: run[name] for name in _FROM_THE_RUN}
                | {"live": True, "split": "test" if is_test else "train", "content_hash": contents.add(masked)}
            )
    batch.store("example", contents)
    return batch.append("examples", retired) + batch.append("examples", rows)


def _write_dataset_files(ledger: Ledger, folder: Path) -> None:
    with ledger.read() as reader:
        lines: dict[str, list[bytes]] = {name: [] for name in reader.column("SELECT DISTINCT dataset FROM examples")}
        for example in live_examples(reader):
            lines[example["dataset"]].append(canonical(example) + b"\n")
    for name, examples in lines.items():
        path, text = folder / f"{name}.jsonl", b"".join(examples)
        if not path.exists() or path.read_bytes() != text:
            with written_whole(path) as draft:
                draft.write_bytes(text)
