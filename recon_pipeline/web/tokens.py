"""The secret that opens the explorer. It is kept, so that a browser stays signed in over a restart."""

import re
import secrets
from pathlib import Path

from recon_pipeline.core.files import written_whole


def kept_token(home: Path) -> str:
    path = home / "explorer" / "token"
    token = path.read_text(encoding="ascii", errors="replace").strip() if path.exists() else ""
    if not re.fullmatch(r"[\w-]{32,}", token, re.ASCII):
        token = secrets.token_urlsafe(32)
        with written_whole(path) as draft:
            draft.touch(0o600)
            draft.write_text(token, encoding="ascii")
    return token
