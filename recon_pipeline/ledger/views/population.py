"""Production runs as the statistics see them, counted in SQL."""

from dataclasses import replace

from recon_pipeline.ledger.reader import Reader, Table, sql_file
from recon_pipeline.stats.accuracy import Cell
from recon_pipeline.stats.dating import stray_days


def population(reader: Reader, *, materialize: bool) -> Table:
    """A row for each production run and contract. Materializing it pays off from the second query."""
    rows = f"({sql_file(__package__, 'population')})"
    if materialize:
        reader.execute(f"CREATE OR REPLACE TEMP TABLE population AS {rows}")
    return Table("population" if materialize else rows)


def cells_by_contract(reader: Reader, runs: Table) -> dict[str, list[Cell]]:
    """`runs` is the `population`. Cells are in the order in which their first runs started."""
    cells: dict[str, list[Cell]] = {name: [] for name in reader.column("SELECT contract FROM current_pins ORDER BY 1")}
    for row in reader.rows(
        """SELECT contract, stratum, is_right, represents, phase, day, release, contract_hash, missed_deadline,
            count(*) AS runs
        FROM $runs GROUP BY ALL ORDER BY min(started_at), release""",
        runs=runs,
    ):
        cells[row.pop("contract")].append(Cell(**row))
    for own in cells.values():
        stray = stray_days(own, reader.now.date())
        own[:] = [replace(cell, is_misdated=True) if cell.day in stray else cell for cell in own]
    return cells
