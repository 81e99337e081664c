"""What each asset does, as a plain function of the project. Where one asset needs several packages, they meet here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from zipfile import BadZipFile

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.pinning import pin_contracts
from recon_pipeline.contracts.todays_masks import todays_masks
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import remove_drafts
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.engine.on_ledger import Workers, WorkersDown, judging_engine
from recon_pipeline.findings.alerts import raise_alerts
from recon_pipeline.findings.investigations import investigate
from recon_pipeline.findings.webhook import announce_findings
from recon_pipeline.gate.binding import judge_gate_cases
from recon_pipeline.gate.intake import pull_receipts, record_receipt
from recon_pipeline.gate.outputs import RECEIPT_NAME, blank_receipt
from recon_pipeline.judging.judge import judge_runs
from recon_pipeline.judging.probing import probe_judges
from recon_pipeline.langsmith.outbox import outbox_counts
from recon_pipeline.ledger import Ledger
from recon_pipeline.outcomes.feedback import ingest_feedback
from recon_pipeline.outcomes.inbox import ingest_outcomes
from recon_pipeline.outcomes.sql.reading import ingest_queries
from recon_pipeline.publishing.datasets import write_datasets
from recon_pipeline.publishing.feedback import write_feedback
from recon_pipeline.publishing.promotion import promote
from recon_pipeline.reporting.conversations import conversation_counts
from recon_pipeline.reporting.html.writing import refresh_report, rewrite_reports
from recon_pipeline.reporting.idle_contracts import idle_contracts
from recon_pipeline.reporting.replaced_runs import replaced_runs
from recon_pipeline.review.annotation_queue import ingest_answers, send_to_queues
from recon_pipeline.review.picking import pick_for_review
from recon_pipeline.review.sheets import SHEET_NAME, blank_sheet, ingest_sheets
from recon_pipeline.risk.learning import learn_risks
from recon_pipeline.runs.inbox import ingest_exports
from recon_pipeline.runs.pulling import pull_projects
from recon_pipeline.settling.settle import settle_runs
from recon_pipeline.upkeep.clock_check import check_clock
from recon_pipeline.upkeep.erasure.purging import purge
from recon_pipeline.upkeep.erasure.recording import erase_expired, erase_late_turns


@dataclass(frozen=True)
class Job:
    project: Project
    settings: Settings
    ledger: Ledger
    workers: Workers | None = None
    quiet_for: float = 0
    since: datetime | None = None
    until: datetime | None = None
    rejudge: Sequence[str] = ()


def contract_snapshots(job: Job) -> Report:
    """Each contract frozen with the source of its evaluators. An edit pins a new snapshot."""
    return pin_contracts(job.ledger, job.project.root, job.settings)


def production_runs(job: Job) -> Report:
    """The ledger's own copy of every trace, from inbox/runs and from LangSmith projects."""
    report = ingest_exports(job.ledger, job.project, partial(record_receipt, job.ledger, "file"), job.quiet_for)
    if job.settings.langsmith and job.settings.projects:
        pulled = pull_projects(job.ledger, job.settings.langsmith, job.since, job.until)
        return report + pulled + (Report() if pulled.problems else pull_receipts(job.ledger))
    if job.since or job.until:
        report.problems.append(Problem("backfill", "recon.yaml names no LangSmith project to pull from"))
    return report


def delayed_outcomes(job: Job) -> Report:
    """Ground truth: every row of each source's files or query, and feedback that is declared as a source."""
    report = ingest_outcomes(job.ledger, job.project, job.settings.sources, job.quiet_for)
    report += ingest_queries(job.ledger, job.project.root, job.settings.sources)
    return report + ingest_feedback(job.ledger, job.settings.projects, job.settings.sources)


def review_labels(job: Job) -> Report:
    """What reviewers said, on sheets in inbox/review and in LangSmith annotation queues."""
    report = ingest_sheets(job.ledger, job.project, job.quiet_for)
    return report + ingest_answers(job.ledger, job.settings.projects) if job.settings.projects else report


def judge_scores(job: Job) -> Report:
    """Reference-free checks on each run, under the snapshot that was active when it started. A pass is not truth."""
    report = Report()
    with judging_engine(job.ledger, job.settings.judges, job.workers) as engine:
        try:
            report += judge_runs(job.ledger, engine, job.rejudge)
            report += judge_gate_cases(job.ledger, engine) + probe_judges(job.ledger, engine)
        except WorkersDown as error:
            report.problems.append(Problem("workers", str(error)))
        report += engine.report()
    if late := erase_late_turns(job.ledger, job.workers):
        report.notes.append(f"{late:,} runs are late turns of erased conversations, and their content is erased.")
    with job.ledger.read() as reader:
        report.warnings += [Problem(contract, cause) for contract, cause in idle_contracts(reader).items()]
    return report


def reconciliations(job: Job) -> Report:
    """The state of each run under each contract, and its history. Only CONFIRMED means verified."""
    report = check_clock(job.ledger)
    with judging_engine(job.ledger, job.settings.judges, job.workers) as engine:
        report += settle_runs(job.ledger, engine) + engine.report()
    with job.ledger.read() as reader:
        replaced, conversations = replaced_runs(reader), conversation_counts(reader)
    report.notes += [f"{contract}: {found.message}." for contract, found in conversations.items()]
    report.notes += [f"{contract}: {found.message}." for contract, found in replaced.items()]
    report.warnings += [Problem(contract, found.remedy) for contract, found in replaced.items() if found.remedy]
    return report


def risk_model(job: Job) -> Report:
    """The probability that a run is wrong, learned from earlier runs' truth. It is no truth, and changes no state."""
    return learn_risks(job.ledger, todays_masks(job.ledger, job.project.root))


def review_queue(job: Job) -> Report:
    """Runs picked for people to review: failed ones, wrong ones with no correction, and a random sample."""
    report = pick_for_review(job.ledger, job.settings.review.daily_budget)
    if not job.settings.may_write("queue"):
        return report
    report += send_to_queues(job.ledger, job.settings.projects, todays_masks(job.ledger, job.project.root))
    return _with_waiting(job, "queue", report)


def investigations(job: Job) -> Report:
    """Runs whose truth contradicts their verdict, or itself, grouped into findings. `recon findings` lists them."""
    return investigate(job.ledger) + announce_findings(job.ledger)


def quality_report(job: Job) -> Report:
    """Accuracy with its interval, releases, judges and findings, as one HTML file beside the ledger. Raises alerts."""
    headlines = refresh_report(job.ledger, job.project.root)
    alerts = [alert for headline in headlines for alert in headline.alerts]
    return Report(done=["the report is up to date"]) + raise_alerts(job.ledger, alerts)


def dataset_examples(job: Job) -> Report:
    """Settled runs that have a reference, as examples. Each dataset is also a JSONL file beside the ledger."""
    return promote(job.ledger, job.project.datasets_folder, todays_masks(job.ledger, job.project.root))


def langsmith_feedback(job: Job) -> Report:
    """Scores, outcomes and states as feedback on the original runs. Off unless `langsmith.write` names feedback."""
    langsmith = job.settings.langsmith
    if not langsmith or not job.settings.may_write("feedback"):
        return Report()
    return _with_waiting(
        job, "feedback", write_feedback(job.ledger, langsmith, todays_masks(job.ledger, job.project.root))
    )


def langsmith_datasets(job: Job) -> Report:
    """The examples in LangSmith datasets. Off unless `langsmith.write` names datasets."""
    if not job.settings.may_write("datasets"):
        return Report()
    return _with_waiting(job, "datasets", write_datasets(job.ledger, todays_masks(job.ledger, job.project.root)))


def _with_waiting(job: Job, channel: str, report: Report) -> Report:
    with job.ledger.read() as reader:
        waiting = outbox_counts(reader).get(channel, {}).get("waiting")
    if waiting and not report.problems:
        cause = f"{waiting:,} items wait for the next job; see `recon export outbox`"
        report.warnings.append(Problem(f"LangSmith {channel}", cause))
    return report


Step = Callable[[Job], Report]
LOOP: dict[Step, list[Step]] = {
    contract_snapshots: [],
    production_runs: [],
    judge_scores: [contract_snapshots, production_runs],
    delayed_outcomes: [],
    review_labels: [],
    reconciliations: [judge_scores, delayed_outcomes, review_labels],
    dataset_examples: [reconciliations],
    risk_model: [reconciliations],
    review_queue: [reconciliations, risk_model],
    langsmith_feedback: [reconciliations, risk_model],
    langsmith_datasets: [dataset_examples],
    investigations: [reconciliations],
    quality_report: [reconciliations, investigations, risk_model],
}
"""Each step in an order that works, and those that it must come after."""


def erase_content(job: Job) -> Report:
    """Erases runs past `retention`, and removes what is erased from every file and from LangSmith."""
    report, retention = Report(), job.settings.retention
    if retention:
        check_clock(job.ledger, heartbeat=True)
        expired, unproven = erase_expired(job.ledger, to_timedelta(retention), job.workers)
        if expired:
            report.done.append(f"erased {expired:,} runs")
            report.notes.append(f"{expired:,} runs are older than {retention}, and their content is erased.")
        if unproven:
            cause = f"no job or run vouches for {unproven.days:,} of its days, so `retention` does not count them yet"
            report.warnings.append(Problem("clock", cause))
    return (
        report + purge(job.ledger, partial(_rewrite_outputs, job)) + langsmith_datasets(job) + langsmith_feedback(job)
    )


def _rewrite_outputs(job: Job, erased: set[str], origins: set[str]) -> list[Problem]:
    dataset_examples(job)
    rewrite_reports(job.ledger, job.project.root)
    sheets, problems = SHEET_NAME.format("*"), []
    remove_drafts(job.project.root / sheets)
    remove_drafts(job.project.gate_folder / "*")
    files = [(blank_sheet, path, erased) for path in job.project.root.glob(sheets)]
    files += [(blank_receipt, path, origins) for path in job.project.gate_folder.glob(RECEIPT_NAME.format("*"))]
    for blank, path, run_ids in files:
        try:
            blank(path, run_ids)
        except (ReconError, OSError, BadZipFile) as error:
            problems.append(Problem(str(path), f"may still hold erased content; delete it ({error})"))
    return problems
