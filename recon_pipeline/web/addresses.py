"""Hosts, ports and the URLs made of them."""

import re
import socket

from recon_pipeline.core.errors import ReconError

LOOPBACK = "127.0.0.1"
EVERY_ADDRESS = ("", "0.0.0.0", "::")


def listening(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def http_url(host: str, port: int) -> str:
    host = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host.lower())
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def as_origin(url: str) -> str:
    """As a browser writes it in `Origin`."""
    found = re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", url.strip().lower())
    if not found:
        raise ReconError("--explorer-url must be an address with no path, such as https://recon.example.com")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"
