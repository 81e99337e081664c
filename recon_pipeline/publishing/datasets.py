"""Keeping LangSmith datasets in step with the ledger's examples, without undoing what people did to them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from recon_pipeline.contracts.masking import RULES, mask_example
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json, JsonObject, Problem, Report, canonical, digest
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.datasets import (
    RETIRED,
    Example,
    create_examples,
    dataset_version,
    ensure_dataset,
    erase_examples,
    read_examples,
    update_examples,
)
from recon_pipeline.langsmith.failures import NotFound, Refused, Taken, Unavailable
from recon_pipeline.langsmith.outbox import WRITTEN, Delivery, enqueue, record_deliveries
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.views.examples import example_groups

OUTAGE_AFTER = 8
"""Server errors on single examples."""
EDITED = Delivery("edited", "a person edited it in LangSmith, so their inputs and outputs are kept")
_GROUPS = pa.schema({"id": pa.string(), "group_id": pa.string()})
_WANTED = """SELECT 'datasets' AS channel, dataset AS place, example_id AS item_id, run_id, contract,
    md5(
        json_array(live, content_hash, contract_hash, run_id, origin, split, erased.batch, group_id)::VARCHAR
        || coalesce(CASE WHEN NOT live THEN ($masks::JSON::MAP(VARCHAR, JSON))[contract]::VARCHAR END, '')
    )::UUID AS version
    FROM current_examples LEFT JOIN erased_examples erased USING (example_id)
    JOIN (SELECT id::UUID AS example_id, group_id FROM $groups) USING (example_id)"""


def write_datasets(ledger: Ledger, masks: Masks) -> Report:
    report = Report()
    with ledger.exclusively("outbox"):
        with ledger.write("deliveries") as batch:
            groups = example_groups(batch)
            enqueue(
                batch,
                _WANTED,
                masks=canonical({name: [mask, RULES] for name, mask in masks.items()}).decode(),
                groups=pa.table([list(groups), list(groups.values())], schema=_GROUPS),
            )
            # The second part finds a job that died between writing examples and recording their version.
            names = batch.column(
                """SELECT place FROM current_deliveries WHERE channel = 'datasets' AND status = 'waiting'
                UNION SELECT dataset FROM examples e WHERE batch > (
                    SELECT coalesce(max(through), 0) FROM dataset_versions v WHERE v.dataset = e.dataset
                ) ORDER BY 1"""
            )
        for name in names:
            try:
                with Connection.from_environment() as connection:
                    report.counts["written"] += _write_dataset(ledger, connection, name, masks)
            except ReconError as error:
                report.problems.append(Problem(f"dataset {name}", str(error)))
    return report


def _write_dataset(ledger: Ledger, connection: Connection, name: str, masks: Masks) -> int:
    dataset_id = ensure_dataset(connection, name)
    with ledger.read() as reader:
        through = reader.value("SELECT max(batch) FROM examples WHERE dataset = $name", name=name)
        known_id = reader.value(
            "SELECT arg_max(langsmith_id, batch) FROM dataset_versions WHERE dataset = $name", name=name
        )
        # A dataset that was deleted and made again starts empty.
        items = reader.rows(
            """SELECT d.* EXCLUDE (run_id), e.run_id, live, contract_hash, origin, split, content_hash,
                item_id IN (SELECT example_id FROM erased_examples) AS is_erased
            FROM current_deliveries d JOIN current_examples e ON e.example_id = d.item_id
            WHERE channel = 'datasets' AND place = $name AND (status = 'waiting' OR $is_new) ORDER BY item_id""",
            name=name,
            is_new=known_id != dataset_id,
        )
        contents = reader.content("example", (item["content_hash"] for item in items))
        groups = example_groups(reader)
    # Ids are unique across a whole workspace, and stay taken when their dataset is deleted.
    ids = {digest([dataset_id, str(item["item_id"])]): item for item in items}
    stored = {example.id: example for example in read_examples(connection, dataset_id, ids)}
    results: dict[str, Delivery] = {}
    new, changed = [], []
    erased = [example_id for example_id, item in ids.items() if item["is_erased"]]
    erase_examples(connection, erased)
    results |= dict.fromkeys(erased, WRITTEN)
    for example_id, item in ids.items():
        if example_id in results:
            continue
        item["group"] = groups[str(item["item_id"])]
        # A retired example is never built again, and may be older than the mask.
        ours = _example(example_id, item, mask_example(contents[item["content_hash"]], masks.get(item["contract"])))
        if theirs := stored.get(example_id):
            merged, results[example_id] = _merged(ours, theirs)
            changed += [merged] if merged != theirs else []
        else:
            results[example_id] = WRITTEN
            new += [ours] if item["live"] else []
    results |= _send(new, lambda some: create_examples(connection, dataset_id, _absent(connection, dataset_id, some)))
    results |= _send(changed, lambda some: update_examples(connection, dataset_id, some))
    written = record_deliveries(ledger, items, {str(ids[key]["item_id"]): result for key, result in results.items()})
    if written or all(result.status != "waiting" for result in results.values()):
        version = {"langsmith_id": dataset_id, "langsmith_version": dataset_version(connection, dataset_id)}
        with ledger.write("dataset_versions") as batch:
            batch.append("dataset_versions", [version | {"dataset": name, "through": through}])
    return written


def _example(example_id: str, item: Row, content: JsonObject) -> Example:
    split = item["split"] if item["live"] else RETIRED
    provenance = {
        "recon_run_id": item["run_id"],
        "recon_contract": item["contract"],
        "recon_contract_hash": item["contract_hash"],
        "recon_origin": item["origin"],
        "recon_group": item["group"],
        "recon_split": split,
        "recon_written": _mark(content["inputs"], content["outputs"]),
    }
    return Example(
        example_id,
        content["inputs"],
        content["outputs"],
        content["metadata"] | provenance,
        (split,),
        item["run_id"],
    )


def _merged(ours: Example, theirs: Example) -> tuple[Example, Delivery]:
    """What people added in LangSmith stays: metadata, splits, and any edit of the inputs or outputs."""
    split_before = theirs.metadata.get("recon_split")
    is_moved = ours.splits != (split_before,)
    splits = (*ours.splits, *(split for split in theirs.splits if split not in (split_before, *ours.splits)))
    splits = (RETIRED,) if RETIRED in ours.splits else splits if is_moved else theirs.splits
    if theirs.metadata.get("recon_written") != _mark(theirs.inputs, theirs.outputs):
        kept_up = {name: ours.metadata[name] for name in ("recon_split", "recon_group")}
        return replace(theirs, splits=splits, metadata=theirs.metadata | kept_up), EDITED
    metadata = theirs.metadata | ours.metadata
    return replace(theirs, inputs=ours.inputs, outputs=ours.outputs, metadata=metadata, splits=splits), WRITTEN


def _mark(inputs: Json, outputs: Json) -> str:
    return digest(_as_doubles([inputs, outputs or None]))


def _as_doubles(value: Json) -> Json:
    """A server may hand 1.0 back as 1, which is no edit."""
    if isinstance(value, dict):
        return {name: _as_doubles(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_doubles, value))
    return float(value) if type(value) is int and abs(value) < 1e308 else value


def _absent(connection: Connection, dataset_id: str, examples: Sequence[Example]) -> list[Example]:
    """A batch that failed may have been written in part."""
    made = {example.id for example in read_examples(connection, dataset_id, [one.id for one in examples])}
    return [example for example in examples if example.id not in made]


def _send(examples: Sequence[Example], write: Callable[[Sequence[Example]], None]) -> dict[str, Delivery]:
    """Returns the failures. Halving a batch that fails finds the examples to blame, and lets the others through."""
    if not examples:
        return {}
    try:
        write(examples)
    except (NotFound, Refused, Unavailable) as failure:
        if isinstance(failure, Unavailable) and failure.status != 500:
            raise
        if half := len(examples) // 2:
            failures = _send(examples[:half], write)
            if sum(result.status == "waiting" for result in failures.values()) >= OUTAGE_AFTER:
                raise
            return failures | _send(examples[half:], write)
        if isinstance(failure, Taken | NotFound):
            return {examples[0].id: Delivery("refused", "it was deleted in LangSmith, where its id stays taken")}
        return {examples[0].id: Delivery("refused" if isinstance(failure, Refused) else "waiting", str(failure))}
    return {}
