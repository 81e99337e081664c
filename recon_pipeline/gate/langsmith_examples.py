"""Examples out of a LangSmith dataset, at one version."""

from datetime import datetime

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import key_text
from recon_pipeline.formats.receipts import DatasetVersion, Example
from recon_pipeline.gate.examples import Examples, distinct, without_provenance
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.datasets import RETIRED, dataset_version, find_dataset, read_examples


def dataset_examples(name: str, as_of: datetime | None) -> Examples:
    with Connection.from_environment() as connection:
        if not (dataset_id := find_dataset(connection, name)):
            raise ReconError(f"LangSmith has no dataset `{name}`. `langsmith.write: [datasets]` publishes it.")
        latest = dataset_version(connection, dataset_id)
        version = min(as_of or latest, latest)
        stored = read_examples(connection, dataset_id, as_of=version)
    examples = (
        Example(
            one.id,
            one.inputs,
            one.outputs,
            without_provenance(one.metadata),
            one.source_run_id,
            origin=key_text(one.metadata.get("recon_origin")),
            group=key_text(one.metadata.get("recon_group")),
        )
        for one in stored
        if RETIRED not in one.splits and one.inputs
    )
    return distinct(DatasetVersion("langsmith", name, version.isoformat(), dataset_id), examples)
