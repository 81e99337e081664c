"""The files of a gate run: its receipt, JUnit XML, and a Markdown summary. Users' text stays text in each."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from recon_pipeline.files import written_whole
from recon_pipeline.gate.findings import Findings, fault_of, name_of
from recon_pipeline.receipts import Receipt

JUNIT, SUMMARY = "junit.xml", "summary.md"
PENDING = "PENDING: it has no reference yet, so it is not verified"
_ELEMENTS = {"wrong": "failure", "failed": "failure", "unscored": "error", "pending": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def clear_outputs(folder: Path) -> None:
    """So that a run that ends in an error leaves no earlier run's green behind. Receipts are evidence, and stay."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (JUNIT, SUMMARY):
        (folder / name).unlink(missing_ok=True)


def write_outputs(folder: Path, receipt: Receipt, findings: Findings) -> list[Path]:
    files = {
        f"receipt-{receipt.ran_at:%Y%m%dT%H%M%S}-{receipt.receipt_id[:8]}.json": msgspec.json.encode(receipt) + b"\n",
        JUNIT: _junit(receipt),
        SUMMARY: _markdown(receipt, findings).encode(),
    }
    for name, content in files.items():
        with written_whole(folder / name) as draft:
            draft.write_bytes(content)
    return [folder / name for name in files]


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
            message = PENDING if result == "pending" else _legible(fault_of(case, case.candidate))
            known = " (the baseline too)" if case.baseline and case.baseline.result == result != "pending" else ""
            SubElement(test, _ELEMENTS[result], message=message + known)
    counts = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (suites, suite):
        element.attrib |= {total: str(counts[tag]) for total, tag in totals.items()}
    indent(suites)
    return bytes(tostring(suites, encoding="utf-8", xml_declaration=True))


def _markdown(receipt: Receipt, findings: Findings) -> str:
    lines = [f"## recon gate {_code(findings.headline)}", "", findings.reason, ""]
    lines += [f"- {name}: {_code(value)}" for name, value in findings.figures]
    for section in findings.sections:
        lines += ["", f"### {section.title}", "", *(f"- {_code(line)}" for line in section.lines)]
    if receipt.commit:
        later = _code(f"recon status --commit {receipt.commit[:12]}")
        lines += ["", f"This speaks for what could be verified today. Later, {later} says whether it held."]
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """Only in a code span does GitHub leave links, HTML and @mentions alone."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_legible(' '.join(text.split()))} {fence}"


def _legible(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
