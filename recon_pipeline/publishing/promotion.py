"""Turning settled runs that have a reference into examples."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from recon_pipeline.contracts.masking import RULES, mask_example
from recon_pipeline.contracts.pinned import latest_snapshots, load_snapshots
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import Report, digest, hash_fraction
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.ledger import Batch, Contents, Ledger, Reader, Row
from recon_pipeline.ledger.traces import trace_sizes
from recon_pipeline.publishing.dataset_files import write_dataset_files
from recon_pipeline.publishing.examples import example_of
from recon_pipeline.publishing.membership import choose, current_members

TEST_SHARE = 0.3
MAX_DATASET_BYTES = 450_000_000
"""A gate holds a dataset in memory. The portion that crosses this is the last."""
_SHARED_PREMISES = """SELECT max(batch) FROM (
    SELECT batch FROM pins UNION ALL SELECT batch FROM sources UNION ALL SELECT batch FROM reviews
    UNION ALL SELECT batch FROM erasures UNION ALL SELECT batch FROM erased_content
)"""
_NEWS = """SELECT contract, max(batch)
FROM (SELECT contract, batch FROM states UNION ALL SELECT contract, batch FROM judgements) GROUP BY 1"""
_RETIRED_BEFORE_TODAY = """SELECT dataset, count(*) FROM examples JOIN batch_times USING (batch)
WHERE NOT live AND recorded_at <= $now - INTERVAL 24 HOUR GROUP BY 1"""
_FROM_THE_RUN = (
    "dataset", "example_id", "inputs_hash", "run_id", "contract", "contract_hash", "origin", "corrected", "built_from"
)  # fmt: skip


def promote(ledger: Ledger, datasets_folder: Path, masks: Masks) -> Report:
    """Today's contract says where examples go and what is masked, whichever snapshot settled their runs."""
    report = Report()
    with ledger.exclusively("promotion"):
        with ledger.read() as reader:
            snapshots = load_snapshots(reader)
            if not any(snapshot.terms.dataset for snapshot in snapshots.values()):
                return report
            due = _due(reader, masks)
        report.counts["changes"] = 0
        for terms, premises in due:
            promotion = _Promotion(terms, premises)
            while not promotion.is_done:
                with ledger.write("examples") as batch:
                    report.counts["changes"] += promotion.advance(batch)
            report.notes += promotion.notes
        write_dataset_files(ledger, datasets_folder)
    return report


def _due(reader: Reader, masks: Masks) -> list[tuple[Terms, str]]:
    """Today's terms and premises of each contract whose dataset may have to change."""
    shared = [version("recon-pipeline"), RULES, reader.value(_SHARED_PREMISES)]
    news, aged = reader.pairs(_NEWS), reader.pairs(_RETIRED_BEFORE_TODAY)
    done = reader.pairs("SELECT dataset, arg_max(premises, batch)::VARCHAR FROM promotions GROUP BY 1")
    due = []
    for name, terms in _filling_a_dataset(reader).items():
        premises = digest([shared, masks.get(terms.name), news.get(terms.name), aged.get(name)])
        if premises != done.get(name):
            due.append((replace(terms, mask=masks.get(terms.name)), premises))
    return due


def _filling_a_dataset(reader: Reader) -> dict[str, Terms]:
    """A renamed contract takes its dataset over from the deleted one."""
    latest = latest_snapshots(reader)
    by_precedence = reader.column("SELECT contract FROM current_pins ORDER BY contract_hash IS NOT NULL, batch")
    every = [latest[contract].terms for contract in by_precedence]
    return {terms.dataset.name: terms for terms in every if terms.dataset}


@dataclass
class _Promotion:
    """Each batch decides afresh, so that none builds on what was erased since the one before."""

    terms: Terms
    premises: str
    is_done: bool = False
    notes: list[str] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)

    def advance(self, batch: Batch) -> int:
        """Builds a portion of the examples that are due. Returns the number of changes."""
        dataset = self.terms.dataset
        assert dataset
        members, chosen = current_members(batch, self.terms.name, dataset), choose(batch, self.terms, dataset)
        room = MAX_DATASET_BYTES - sum(row["size"] or 0 for key, row in members.items() if key in chosen)
        stale = [
            row
            for key, row in chosen.items()
            if row["built_from"] != members.get(key, {}).get("built_from") and key not in self._tried
        ]
        due = [row for row in stale if room > 0 or row["example_id"] in members]
        sizes = trace_sizes(batch, self.terms.name, (row["run_id"] for row in due)) if due else {}
        portion = next(portions(due, lambda row: sizes.get(row["run_id"], 0)), [])
        built, contents = self._build(batch, portion)
        self._tried.update(row["example_id"] for row in portion)
        lost = {row["example_id"] for row in portion} - {row["example_id"] for row in built}
        retired = [row | {"live": False} for key, row in members.items() if key not in chosen or key in lost]
        batch.store("example", contents)
        changes = batch.append("examples", retired) + batch.append("examples", built)
        if len(portion) == len(due) and (len(due) == len(stale) or not changes):
            self.is_done = True
            batch.append("promotions", [{"dataset": dataset.name, "premises": self.premises}])
            if left := len(stale) - len(due):
                limit = f"{MAX_DATASET_BYTES // 10**6} MB"
                self.notes.append(f"The dataset {dataset.name} has reached {limit}, so {left:,} runs are left out.")
        return changes

    def _build(self, reader: Reader, runs: list[Row]) -> tuple[list[Row], Contents]:
        contents, rows = Contents(), list[Row]()
        if not runs:
            return rows, contents
        evidence, snapshots = (
            load_evidence(reader, self.terms.name, (r["run_id"] for r in runs)),
            load_snapshots(reader),
        )
        hashes = [run["reference_hash"] for run in runs if run["reference_hash"]]
        references = reader.content("outcome", hashes) | reader.content("review", hashes)
        for run in runs:
            found = evidence[run["run_id"]]
            if example := example_of(
                found, references.get(run["reference_hash"]), snapshots[run["contract_hash"]].terms
            ):
                is_test = hash_fraction(["split", found.label("case") or run["inputs_hash"]]) < TEST_SHARE
                # The example may repeat what a masked field holds elsewhere: in a tool's result, or in another turn.
                content_hash = contents.add(mask_example(example, self.terms.mask, found.recorded))
                stored = {"content_hash": content_hash, "size": len(contents[content_hash])}
                split = "test" if is_test else "train"
                rows.append({name: run[name] for name in _FROM_THE_RUN} | {"live": True, "split": split, **stored})
        return rows, contents
