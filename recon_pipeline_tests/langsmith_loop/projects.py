from ..workbench import run_id

EVERYTHING = ["feedback", "datasets", "queue"]
SECOND_REVIEWER = "00000000-0000-4000-8000-000000000002"


def connect(bench, contract, sources=None, review=None, **langsmith):
    bench.settings(langsmith={"projects": ["live"], **langsmith}, sources=sources, review=review)
    bench.contract(contract)


def serve(langsmith, *traces, project="live"):
    langsmith.add_runs(project, [run for trace in traces for run in trace])


def feedback(langsmith, name):
    """A run's feedback by key. No key may stand twice."""
    rows = langsmith.feedback_on(run_id(name))
    assert len({row["key"] for row in rows}) == len(rows)
    return {row["key"].removeprefix("recon.app."): row for row in rows}


def said(langsmith, name):
    return {key: (row.get("value"), row.get("score")) for key, row in feedback(langsmith, name).items()}


def delete_feedback(langsmith, feedback_id):
    """As a person would in the UI."""
    del langsmith.feedback_by_run[langsmith.feedback.pop(feedback_id)["run_id"]][feedback_id]
