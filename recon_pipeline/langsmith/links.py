"""A trace's page in LangSmith, in the form that the SDK gives it. The SDK itself would need a request."""

import re
from urllib.parse import quote, urlsplit

from recon_pipeline.langsmith.connection import DEFAULT_ENDPOINT, setting


def trace_url(workspace_id: str, project_id: str, run_id: str) -> str | None:
    endpoint = urlsplit(setting("ENDPOINT") or DEFAULT_ENDPOINT)
    if endpoint.scheme not in ("http", "https"):
        return None
    host = re.sub(r"\bapi\.(?=smith\.langchain\.com$)", "", endpoint.netloc.rpartition("@")[2])
    prefix = re.sub(r"(/api)?(/v1)?/*$", "", endpoint.path)
    workspace, project, run = (quote(part, safe="") for part in (workspace_id, project_id, run_id))
    return f"{endpoint.scheme}://{host}{prefix}/o/{workspace}/projects/p/{project}/r/{run}"
