"""Telling which tracer wrote a record. Each format's file has `recognises` and `conversions`."""

from collections.abc import Iterator

from recon_pipeline.core.records import Json, Span
from recon_pipeline.formats.traces.tracers import langfuse, otlp
from recon_pipeline.formats.traces.tracers.steps import Conversion, Unreadable

_FORMATS = {"OTLP": otlp, "Langfuse": langfuse}
_WRONG_SHAPE = (AttributeError, KeyError, TypeError)


def converted(record: Json) -> list[Span | str] | None:
    """Its spans, and for each that cannot be read a cause that quotes nothing. None if no tracer wrote it."""
    if isinstance(record, dict) and "run_type" not in record:
        for name, tracer in _FORMATS.items():
            if tracer.recognises(record):
                return list(_converted(tracer.conversions(record), f"a field has a form that {name} does not give it"))
    return None


def _converted(conversions: Iterator[Conversion], misshapen: str) -> Iterator[Span | str]:
    try:
        for convert in conversions:
            try:
                yield from filter(None, [convert()])
            except Unreadable as error:
                yield str(error)
            except (ValueError, *_WRONG_SHAPE):
                yield misshapen
    except _WRONG_SHAPE:
        yield misshapen
