"""Refusing a file whose cells depend on a close guess at its encoding."""

from collections.abc import Sequence

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.text import Decoded
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.cells import Row, first_lines
from recon_pipeline.formats.tables.headers import positions


def advice(source: Source | None) -> str:
    return "Save it as UTF-8" + (", or set the source's `encoding`, such as cp1252 or cp932" if source else "")


def check_guess(
    decoded: Decoded, header: Row, lines: list[int], rows: list[Row], columns: Sequence[str], source: Source | None
) -> None:
    def differs(text: str, rival: str) -> bool:
        saved = text.encode(decoded.encoding, "ignore")
        return saved.decode(rival, "replace") != saved.decode(decoded.encoding)

    # Under the right encoding, the header has the source's columns.
    rivals = [rival for rival in decoded.rivals if not any(differs(column, rival) for column in columns)]
    for column in columns if rivals else ():
        for at in positions(column, header):
            for cell, line in first_lines(lines, (str(row[at]) for row in rows)).items():
                # A wrong guess makes no currency or month out of something else.
                if cell.isascii() or numbers.readings(cell) or times.is_time(cell, source.dates if source else None):
                    continue
                if rival := next((rival for rival in rivals if differs(cell, rival)), None):
                    raise ReconError(
                        f"line {line}, column `{column}`: this reads one way in {decoded.encoding} and another in "
                        f"{rival}, and the file may be in either, or in neither. {advice(source)}"
                    )
