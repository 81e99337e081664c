"""A trace's page in LangSmith, in the form that the SDK gives it. The SDK itself would need a request."""

import re
from urllib.parse import quote, urlsplit

from recon_pipeline.langsmith.connection import DEFAULT_ENDPOINT, _setting


def trace_url(project_id: str, run_id: str) -> str | None:
    """None without LANGSMITH_WORKSPACE_ID, which is part of the address."""
    endpoint, workspace_id = urlsplit(_setting("ENDPOINT") or DEFAULT_ENDPOINT), _setting("WORKSPACE_ID")
    if not workspace_id or endpoint.scheme not in ("http", "https"):
        return None
    host = re.sub(r"\bapi\.(?=smith\.langchain\.com$)", "", endpoint.netloc.rpartition("@")[2])
    prefix = re.sub(r"(/api)?(/v1)?/*$", "", endpoint.path)
    workspace, project, run = (quote(part, safe="") for part in (workspace_id, project_id, run_id))
    return f"{endpoint.scheme}://{host}{prefix}/o/{workspace}/projects/p/{project}/r/{run}"
