"""The files of a gate run: its receipt, JUnit XML, and a Markdown summary. Users' text stays text in each."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec.structs import replace

from recon_pipeline.core.folders import write_file
from recon_pipeline.formats.receipt_files import read_receipt, write_receipt
from recon_pipeline.formats.receipts import (
    ERASED,
    Attempt,
    Case,
    Example,
    Grade,
    Receipt,
    baseline_run_id,
)
from recon_pipeline.gate.summary import GateSummary, fault_of, name_of

JUNIT, SUMMARY, RECEIPT_NAME = "junit.xml", "summary.md", "receipt-{}.json"
PENDING = "PENDING: it has no reference yet, so it is not verified"
FREE_TEXT = "its reference is free text, so it was checked, but is not verified"
_ELEMENTS = {"wrong": "failure", "failed": "failure", "unscored": "error", "pending": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def clear_outputs(folder: Path) -> None:
    """So that a run that ends in an error leaves no earlier run's green behind. Receipts are evidence, and stay."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (JUNIT, SUMMARY):
        (folder / name).unlink(missing_ok=True)


def write_outputs(folder: Path, receipt: Receipt, summary: GateSummary) -> list[Path]:
    written = folder / RECEIPT_NAME.format(f"{receipt.ran_at:%Y%m%dT%H%M%S}-{receipt.receipt_id[:8]}")
    write_receipt(written, receipt)
    write_file(folder / JUNIT, _junit(receipt))
    write_file(folder / SUMMARY, _markdown(receipt, summary).encode())
    return [written, folder / JUNIT, folder / SUMMARY]


def _junit(receipt: Receipt) -> bytes:
    suites = Element("testsuites", name="recon gate")
    suite = SubElement(suites, "testsuite", name=receipt.contract, timestamp=f"{receipt.ran_at:%Y-%m-%dT%H:%M:%S}")
    decision = SubElement(suite, "testcase", classname=receipt.contract, name="decision")
    if receipt.decision.outcome != "pass":
        SubElement(decision, "failure", type=receipt.decision.outcome, message=receipt.decision.reason)
    for case in receipt.cases:
        name, result = _legible(name_of(case)), case.candidate.result
        test = SubElement(suite, "testcase", classname=receipt.contract, name=name, time=f"{case.attempt.seconds:.3f}")
        if result != "right":
            unverified = FREE_TEXT if case.example.reference else PENDING
            message = unverified if result == "pending" else _legible(fault_of(case, case.candidate))
            known = " (the baseline too)" if case.baseline and case.baseline.result == result != "pending" else ""
            SubElement(test, _ELEMENTS[result], message=message + known)
    counts = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (suites, suite):
        element.attrib |= {total: str(counts[tag]) for total, tag in totals.items()}
    indent(suites)
    return bytes(tostring(suites, encoding="utf-8", xml_declaration=True))


def _markdown(receipt: Receipt, summary: GateSummary) -> str:
    lines = [f"## recon gate {_code(summary.headline)}", "", summary.reason, ""]
    lines += [f"- {name}: {_code(value)}" for name, value in summary.figures]
    for section in summary.sections:
        lines += ["", f"### {section.title}", "", *(f"- {_code(line)}" for line in section.lines)]
    if receipt.commit:
        later = _code(f"recon status --commit {receipt.commit[:12]}")
        lines += ["", f"This covers what could be verified today. Later, {later} says whether it held."]
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """Only in a code span does GitHub leave links, HTML and @mentions alone."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_legible(' '.join(text.split()))} {fence}"


def _legible(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def blank_receipt(path: Path, erased: Collection[str]) -> None:
    """Empty the cases of erased runs. Their results stay, but the summaries quote cases, and go."""
    receipt = read_receipt(path)
    cases = [
        _blank_case(case)
        if any(run_id in erased for run_id in (case.run_id, baseline_run_id(case.run_id), case.example.source_run_id))
        else case
        for case in receipt.cases
    ]
    if cases != receipt.cases:
        for name in (JUNIT, SUMMARY):
            path.with_name(name).unlink(missing_ok=True)
        write_receipt(path, replace(receipt, cases=cases))


def _blank_case(case: Case) -> Case:
    return replace(
        case,
        example=Example(case.example.id, {}, None, {}, case.example.source_run_id, case.example.is_live),
        root={},
        keys={},
        masking=None,
        baseline_case=None,
        attempt=Attempt(error=ERASED),
        candidate=Grade(case.candidate.result, {}),
        baseline=case.baseline and Grade(case.baseline.result, {}),
    )
