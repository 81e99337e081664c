"""A LangSmith server on loopback, written from the SDK's source and the published API description."""

from .standin import StandIn
from .wire import DROP, Reply

__all__ = ["DROP", "Reply", "StandIn"]
