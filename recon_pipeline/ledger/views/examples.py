"""Examples, read back."""

from recon_pipeline.ledger.reader import Reader, Row


def live_examples(reader: Reader, contract: str | None = None) -> list[Row]:
    """Each with its `inputs`, `outputs` and `metadata`. An erased example is left out."""
    rows = reader.rows(
        """SELECT example_id::VARCHAR AS id, dataset, run_id, contract, contract_hash, origin, corrected,
            split, content_hash
        FROM current_examples WHERE live AND contract = coalesce($contract, contract) ORDER BY dataset, id""",
        contract=contract,
    )
    contents = reader.content("example", (row["content_hash"] for row in rows))
    return [row | content for row in rows if (content := contents.get(row.pop("content_hash")))]
