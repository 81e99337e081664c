"""The fields that the settings of value sources name."""

from collections.abc import Iterator, Mapping

from recon_pipeline.config.sources import Source, ValueField
from recon_pipeline.ledger import Reader

FieldPath = tuple[str, ...]


def declared_fields(reader: Reader) -> dict[str, dict[FieldPath, str]]:
    """By source, the type at each path. A value that is one whole cell is `json` at the empty path.

    The fields of `rows` come under their list's name, which has no entry of its own.
    """
    settings = reader.pairs("SELECT source, settings FROM current_sources WHERE kind = 'value'")
    values = {name: Source.model_validate_json(text).value for name, text in settings.items()}
    return {name: dict(_typed(value)) if isinstance(value, dict) else {(): "json"} for name, value in values.items()}


def _typed(fields: Mapping[str, ValueField], above: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    for name, field in fields.items():
        if field.rows:
            yield from _typed(field.rows, (*above, name))
        else:
            yield (*above, name), field.type
