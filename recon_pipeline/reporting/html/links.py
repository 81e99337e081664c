"""The templates' `link` hook. The explorer makes a figure a link to its runs, and the offline report leaves it text."""

from collections.abc import Callable
from datetime import date

from markupsafe import Markup, escape

from recon_pipeline.core.explorer_links import run_path, runs_path

Link = Callable[..., Markup]
"""`link(text, contract, **filters)` for a list, and `link(text, contract, run=ID)` for a run's page."""
Filter = str | date | tuple[date, date] | None


def as_text(text: object, contract: str, **filters: Filter) -> Markup:
    return escape(text)


def as_link(text: object, contract: str, **filters: Filter) -> Markup:
    """A filter that is None is left out, and a figure with no run behind it stays text."""
    if text in ("0", "–"):
        return escape(text)
    given = {name: _written(value) for name, value in filters.items() if value is not None}
    url = run_path(contract, given["run"]) if "run" in given else runs_path(contract=contract, **given)
    return Markup('<a href="{}">{}</a>').format(url, text)


def _written(value: Filter) -> str:
    return "..".join(map(str, dict.fromkeys(value))) if isinstance(value, tuple) else str(value)
