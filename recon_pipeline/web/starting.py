"""Starting the explorer in a process of its own, so that no failure of it reaches Dagster."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from recon_pipeline.config.settings import Project
from recon_pipeline.core.explorer_links import ExplorerAddress
from recon_pipeline.web.addresses import LOOPBACK, http_url, listening
from recon_pipeline.web.tokens import kept_token

PORT_OFFSET = 100
"""Not 1, since a second project's UI is likely to be on the next port."""


@dataclass(frozen=True)
class Wanted:
    host: str = LOOPBACK
    port: int | None = None
    url: str | None = None


@dataclass(frozen=True)
class Started:
    url: str
    token: str
    taken_port: int | None
    """The port that it would have had."""


def start_explorer(project: Project, wanted: Wanted, dagster_host: str, dagster_port: int) -> Started:
    """It lives as long as this process."""
    address = ExplorerAddress.of(project.home)
    port = wanted.port or dagster_port + (PORT_OFFSET if dagster_port + PORT_OFFSET < 2**16 else -PORT_OFFSET)
    # A tunnel or a proxy leads to one port. Otherwise the last one keeps earlier links alive.
    spare = [] if wanted.port or wanted.url else [urlsplit(address.link() or "").port or 0, 0]
    address.forget()
    with _first_free(wanted.host, [port, *spare]) as listener:
        bound = listener.getsockname()[1]
        url, token = wanted.url or http_url(wanted.host, bound), kept_token(project.home)
        arguments = [os.getpid(), listener.fileno(), project.root, project.home, project.inbox]
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process"]
            + [str(one) for one in (*arguments, url, dagster_host, dagster_port)],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for its parent, which it follows
        )
    address.record(url)
    return Started(url, token, None if bound == port else port)


def _first_free(host: str, ports: list[int]) -> socket.socket:
    for port in ports[:-1]:
        with suppress(OSError):
            return listening(host, port)
    return listening(host, ports[-1])
