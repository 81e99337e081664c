"""The names under which recon's feedback and reviewers' answers are stored in LangSmith."""

PREFIX = "recon."
OURS = {"written_by": "recon"}
"""In the source metadata of every row that we write."""


def review_key(contract: str) -> str:
    return f"{PREFIX}{contract}.review"


def correction_key(contract: str) -> str:
    return f"{PREFIX}{contract}.correction"


def turn_key(contract: str) -> str:
    return f"{PREFIX}{contract}.wrong_turn"


def queue_name(contract: str) -> str:
    return f"recon: {contract}"
