"""The explorer's process, as `start_explorer` runs it."""

import os
import socket
import sys
import threading
import time
from pathlib import Path


def _end_with(parent: int) -> None:
    """Also when that is killed. A write is one transaction, so there is nothing to finish."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(0)


def main(parent: str, descriptor: str, root: str, home: str, inbox: str, url: str, host: str, port: str) -> None:
    threading.Thread(target=_end_with, args=[int(parent)], daemon=True).start()
    # These take seconds to load, in which the parent may end.
    from recon_pipeline.config.settings import Project
    from recon_pipeline.core.folders import as_place
    from recon_pipeline.web.app import server_of
    from recon_pipeline.web.site import Site

    site = Site(Project(Path(root), Path(home), as_place(inbox, Path())), url, host, int(port))
    server_of(site).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
