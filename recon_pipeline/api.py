"""The Python API: outcomes in from a database or a webhook, and tables out as DataFrames."""

import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.listing.filters import RunFilter
from recon_pipeline.reporting.tables.reading import JSON_COLUMNS, MASKED_TABLES, TABLES
from recon_pipeline.reporting.tables.run_content import included_parts
from recon_pipeline.reporting.tables.run_pieces import RunsWanted, run_pieces
from recon_pipeline.settling.matching import outcome_rows

if TYPE_CHECKING:
    import pandas as pd

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.contracts.todays_masks import Masks, todays_masks
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.folders import write_file
from recon_pipeline.core.records import parse_json
from recon_pipeline.core.times import parse_as_of, utc_now
from recon_pipeline.formats.tables import read_outcomes
from recon_pipeline.ledger import Ledger


def record_outcomes(
    source: str,
    rows: "Iterable[Mapping[str, Any]] | Mapping[str, Any] | pd.DataFrame",
    *,
    project: Path | str | None = None,
    covers: date | tuple[date, date] | None = None,
) -> Path | str:
    """Put rows, named as the source's columns are, into its folder as one file. Returns its path or URL.

    An event source needs `covers`: the day, or first and last day, for which these are all the events.
    Raises ReconError, and writes nothing, if any row could not be read. The ledger is not opened.
    """
    import pandas as pd

    located = Project.locate(project)
    sources = located.load_settings().sources
    if source not in sources:
        raise ReconError(f"recon.yaml has no source `{source}`. {suggest(source, sources)}")
    if isinstance(sources[source], SqlSource):
        raise ReconError(f"`{source}` is read by its query; write the rows to its database, or add a source for them")
    if bool(sources[source].covers) != (covers is not None):
        raise ReconError(
            f"`covers` is for event sources, and required there; `{source}` is a {sources[source].kind} source"
        )
    days = [covers] if isinstance(covers, date) else list(covers or ())
    if sources[source].covers == "until_name" and len(days) > 1:
        raise ReconError(f"`{source}` has `covers: until_name`, so give the one day before which the rows are complete")

    if isinstance(rows, pd.DataFrame):
        rows = (rows.reset_index() if any(rows.index.names) else rows).to_dict("records")  # type: ignore[assignment]
    records = [rows] if isinstance(rows, Mapping) else rows
    encoder = msgspec.json.Encoder(decimal_format="number")
    try:
        data = b"[\n" + b",\n".join(encoder.encode(_plain(record)) for record in records) + b"\n]\n"
    except (TypeError, UnicodeError) as error:
        raise ReconError(f"a row for `{source}` cannot be written as JSON: {error}") from None

    # Files are read in the order of their names, and the one read later wins a tie.
    stamp = f"{utc_now():%Y%m%dT%H%M%S%f}"
    name = "_".join([stamp, *(f"{day:%Y-%m-%d}" for day in days), f"x{uuid.uuid4().hex[:8]}"]) + ".json"
    for position, row in enumerate(read_outcomes(name, data, sources[source]), start=1):
        if row.kind == "rejected":
            raise ReconError(f"row {position} for `{source}`: {row.reason}")
    file = located.folder_of(source, sources[source]) / name
    write_file(file, data)
    return file if isinstance(file, Path) else str(file)


def _plain(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    is_nan = isinstance(value, float | Decimal) and math.isnan(value)
    if is_nan or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def read_table(
    name: str,
    *,
    project: Path | str | None = None,
    as_of: datetime | str | None = None,
    include: str | Sequence[str] = (),
    unmasked: bool = False,
    **filters: str | date | Sequence[str] | None,
) -> "pd.DataFrame":
    """A table of `recon export`. The ledger is closed again before this returns, so no job waits for it.

    `include`, `unmasked` and filters such as `state="DISAGREED"` are the options of `recon export runs`.
    """
    import pandas as pd

    located, wanted = Project.locate(project), runs_wanted(filters, include, unmasked)
    table = pa.concat_tables(table_pieces(Ledger.of(located), located.root, name, parse_as_of(as_of), wanted))
    frame: pd.DataFrame = table.to_pandas()
    for column in set(table.column_names) & set(JSON_COLUMNS):
        texts = table[column].to_pylist()
        frame[column] = pd.Series([None if text is None else parse_json(text) for text in texts], dtype=object)
    return frame


def runs_wanted(filters: Mapping[str, Any], include: str | Sequence[str], unmasked: bool) -> RunsWanted:
    """From the options of a command or of `read_table`, where the filter `q` is called `search`."""
    names = ["search" if name == "q" else name for name in vars(RunFilter()) if name != "counted"]
    for name, value in filters.items():
        if name not in names:
            raise ReconError(f"no filter `{name}`. {suggest(name, names)}")
        # Sooner an unset variable than a wish for every run.
        if value is not None and not _listed(value).strip():
            raise ReconError(f"`{name}` is empty")
    given = {"q" if name == "search" else name: _listed(value) for name, value in filters.items() if value is not None}
    parts = included_parts(_listed(include))
    if unmasked and not parts:
        raise ReconError("`unmasked` is for the parts that `include` adds")
    return RunsWanted(RunFilter.parse(given) if given else None, parts, unmasked)


def _listed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | set) else str(value)


def table_pieces(
    ledger: Ledger, project_root: Path, name: str, as_of: datetime | None, wanted: RunsWanted
) -> Iterator[pa.Table]:
    if not wanted.only and not wanted.include:
        return iter([arrow_table(ledger, project_root, name, as_of)])
    if name != "runs":
        raise ReconError(f"filters and `include` are for the table `runs`, and not for `{name}`")
    return (piece(ledger) for piece in run_pieces(ledger, wanted, todays_masks(ledger, project_root), as_of))


def arrow_table(ledger: Ledger, project_root: Path, name: str, as_of: datetime | None = None) -> pa.Table:
    readers: dict[str, Callable[[Reader, Masks], pa.Table]] = {
        **TABLES,
        "outcomes": lambda reader, _: outcome_rows(reader),
    }
    if name not in readers:
        raise ReconError(f"no table `{name}`. {suggest(name, readers)}")
    masks = todays_masks(ledger, project_root) if name in MASKED_TABLES else {}
    with ledger.read(as_of) as reader:
        return readers[name](reader, masks)
