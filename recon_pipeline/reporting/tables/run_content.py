"""Users' content as further columns of the table of runs. Such a table gets passed on, so the mask holds for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Mask, Snapshot, Terms
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.records import Json, JsonObject, canonical, parse_json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import bound_tasks
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.engine.tasks import Task
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.listing.filters import one_of

PARTS = ("metadata", "inputs", "answer", "truth")

# A value with an empty cell is no reference, and is still what showed the run wrong.
_TRUTHS = """WITH held AS MATERIALIZED (
    SELECT run_id, contract, coalesce(reference_hash, r.content_hash) AS hash
    FROM $states s
    LEFT JOIN delivered_rows r ON (r.batch, r.line) = (s.outcome_batch, s.outcome_line) AND basis = 'value'
)
SELECT (run_id, contract), body FROM held JOIN (FROM content WHERE kind IN ('outcome', 'review')) USING (hash)"""


def truths_of(reader: Reader, states: pa.Table) -> dict[tuple[str, str], str]:
    """By run id and contract, the outcome or review that has its true value, as JSON text."""
    return reader.pairs(_TRUTHS, states=states)


def included_parts(listed: str) -> list[str]:
    named = [one_of("part of a run", part, PARTS) for part in listed.split(",") if part.strip()]
    return [part for part in PARTS if part in named]


@dataclass(frozen=True)
class RunContent:
    """As it is stored, by run id and contract. It is taken apart once the ledger is closed."""

    tasks: dict[tuple[str, str], Task | None]
    truths: dict[tuple[str, str], str]
    snapshots: dict[str, Snapshot]

    @classmethod
    def read(cls, reader: Reader, states: pa.Table, judgements: pa.Table) -> Self:
        runs = zip(judgements["run_id"].to_pylist(), judgements["contract"].to_pylist(), strict=True)
        tasks = bound_tasks(reader, judgements.drop_columns("self_contained"))
        return cls(dict(zip(runs, tasks, strict=True)), truths_of(reader, states), load_snapshots(reader))

    def added_to(self, table: pa.Table, include: Sequence[str], masks: Masks) -> pa.Table:
        columns: dict[str, list[str | None]] = {name: [] for name in ("case", "keys", *include)}
        for row in table.select(["run_id", "contract", "case", "keys"]).to_pylist():
            cells = self._cells(row, include, masks.get(row["contract"]))
            for name, column in columns.items():
                cell = cells.get(name)
                column.append(cell if cell is None or name == "case" else canonical(cell).decode())
        whole = dict(zip(table.column_names, table.columns, strict=True))
        return pa.table(whole | {name: pa.array(column, pa.string()) for name, column in columns.items()})

    def _cells(self, row: JsonObject, include: Sequence[str], mask: Mask | None) -> JsonObject:
        """An erased run has none, not even a value that it shares with another."""
        run = row["run_id"], row["contract"]
        if not (task := self.tasks[run]):
            return {}
        terms = self.snapshots[task.candidates[0]].terms
        evidence, value = evidence_of(task, terms), parse_json(self.truths.get(run, "{}")).get("value")
        is_wrapped = value and value.keys() == {"answer"} and not isinstance(evidence.answer, dict)
        parts = {"metadata": evidence.metadata, "inputs": _inputs(evidence), "answer": evidence.answer}
        parts |= {"truth": value["answer"] if is_wrapped else value}
        cells = {name: parts[name] for name in include} | {"case": row["case"], "keys": parse_json(row["keys"])}
        return _masked(cells, Masker(mask, [evidence.recorded, parts]), mask, terms, evidence) if mask else cells


def _inputs(evidence: Evidence) -> Json:
    """A conversation's have its history."""
    return (isinstance(evidence, Conversation) and evidence.example_inputs) or evidence.inputs


def _masked(cells: JsonObject, masker: Masker, mask: Mask, terms: Terms, evidence: Evidence) -> JsonObject:
    """What was taken out of a masked field no longer has that field's name, so it is given the name back."""
    masked_fields = {name.casefold() for name in mask.fields}

    def name_of(paths: Iterable[str]) -> str:
        steps = [step.strip('"') for path in paths for step in path.split(".")]
        return next((step for step in steps if step.casefold() in masked_fields), steps[-1] if steps else "")

    def key(parts: Sequence[str], paths: Sequence[str]) -> list[str]:
        names = [name_of([path]) for path in paths] if len(paths) == len(parts) else [name_of(paths)] * len(parts)
        return [masker.apply(masker.in_key(part), name) for part, name in zip(parts, names, strict=True)]

    of_answer = name_of(terms.map.get("answer") or evidence.answer_fields)
    names = {"answer": of_answer, "truth": of_answer}
    key_paths = {outcome.source: outcome.key for outcome in terms.outcomes}
    return {part: masker.apply(cells[part], names.get(part, part)) for part in PARTS if part in cells} | {
        "case": cells["case"] and " / ".join(key(cells["case"].split(" / "), terms.map["case"])),
        "keys": {source: parts and key(parts, key_paths[source]) for source, parts in cells["keys"].items()},
    }
