"""Requests, replies, the route table, and the checks that every route shares."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from uuid import UUID

DROP = "drop"
"""A fault: the request takes effect, and the connection closes with no reply."""

ROUTES = []


@dataclass
class Request:
    method: str
    path: str
    """Always starts with /api/v1 or /api/v2, however the client spelt it."""
    query: dict[str, list[str]] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)
    status: int | str | None = None

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def is_write(self):
        return self.method != "GET" and not self.path.endswith("/query")

    @property
    def is_multipart(self):
        return self.headers.get("content-type", "").startswith("multipart/")

    @cached_property
    def json(self):
        return json.loads(self.body)

    @cached_property
    def parts(self):
        """The JSON parts of a multipart body, by name."""
        boundary = self.headers["content-type"].partition("boundary=")[2].encode()
        parts = (part.partition(b"\r\n\r\n") for part in self.body.split(b"--" + boundary)[1:-1])
        return {
            re.search(rb'name="(.*?)"', head)[1].decode(): json.loads(content)
            for head, _, content in parts
            if b"application/json" in head
        }

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]

    def ids(self, name):
        return [uuid(value) for value in self.query.get(name, [])]

    def page(self, rows):
        limit, offset = int(self.param("limit", 100)), int(self.param("offset", 0))
        require(1 <= limit <= 100, 422, "limit must be between 1 and 100")
        return rows[offset : offset + limit]


@dataclass
class Reply:
    status: int
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)


class Rejection(Exception):
    def __init__(self, status, detail):
        self.reply = Reply(status, {"status": status, "detail": detail, "error": detail})


def require(condition, status, detail):
    if not condition:
        raise Rejection(status, detail)


def found(table, key, what):
    require(key in table, 404, f"{what} not found")
    return table[key]


def path_pattern(template):
    return re.compile(re.sub(r"\{\w+\}", "([^/]+)", template))


def route(method, template):
    """Registers `handler(state, request, *ids)`, which returns a Reply or the body of a 200."""

    def register(handler):
        ROUTES.append((method, path_pattern(template), handler))
        return handler

    return register


def uuid(value):
    try:
        return str(UUID(str(value)))
    except ValueError:
        raise Rejection(422, f"{value!r} is not a UUID") from None


def moment(value):
    parsed = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def v1_time(value):
    """The older API writes UTC with no offset."""
    return value.replace(tzinfo=None).isoformat(timespec="microseconds")


def v2_time(value):
    return v1_time(value) + "Z"
