"""Data goes to standard output, messages to standard error. Users' text is never read as markup."""

import json
import re
import sys
from datetime import datetime

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from recon_pipeline.core.records import Json, Report, State

STATE_STYLES = {
    State.CONFIRMED: "green",
    State.DISAGREED: "red",
    State.FAIL: "magenta",
    State.PENDING: "yellow",
    State.MISSING_EVIDENCE: "dark_orange",
    State.PASS: "",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 160)


def plain(value: Json) -> str:
    """With control characters spelt out, so that a run's text cannot drive the terminal."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n"))


def show(text: str = "", style: str = "", indent: int = 0) -> None:
    margin = "  " * indent
    console().print(Text(margin + plain(text).replace("\n", f"\n{margin}  "), style), soft_wrap=True)


def say(text: str, style: str = "") -> None:
    console(stderr=True).print(Text(plain(text), style), soft_wrap=True)


def show_json(value: Json) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def say_report(report: Report) -> None:
    for note in dict.fromkeys(report.notes):
        say(note)
    for warning in dict.fromkeys(report.warnings):
        say(f"warning: {warning}", style="yellow")
    for problem in dict.fromkeys(report.problems):
        say(f"error: {problem}", style="red")


def exit_on_problems(report: Report) -> None:
    if report.problems:
        raise typer.Exit(2)
