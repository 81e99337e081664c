"""Which stored reply answers a request: the one from this endpoint, and the latest if it was asked again.

Each attempt is stored under a hash of its own, so a judgement names exactly the reply that it was given.
"""

from collections.abc import Callable, Collection

from recon_pipeline.core.records import hash_json, parse_json
from recon_pipeline.engine.prompts import NoAnswer, read_reply
from recon_pipeline.engine.tasks import Reply, Request


class Attempts:
    def __init__(self, endpoint: str, stored: Callable[[Collection[str]], dict[str, Reply]]) -> None:
        self._endpoint, self._stored = endpoint, stored
        self._new: set[str] = set()
        """No job asks again for what it has just been told."""

    def choose(self, requests: Collection[Request], again: Collection[Request]) -> dict[Request, Reply | Request]:
        """For each its stored reply, or else the attempt to make. Those in `again` want a reply that can be used."""
        chosen: dict[Request, Reply | Request] = {}
        looking, number = list(requests), 0
        while looking:
            hashes = {request: hash_json([self._endpoint, request.hash, number]) for request in looking}
            stored, looking = self._stored(hashes.values()), []
            for request, attempt in hashes.items():
                if reply := stored.get(attempt):
                    chosen[request] = reply
                    if attempt not in self._new and not _is_usable(reply, request):
                        looking.append(request)
                elif not number or request in again:
                    chosen[request] = Request(request.body, attempt)
                    self._new.add(attempt)
            number += 1
        return chosen


def _is_usable(reply: Reply, request: Request) -> bool:
    try:
        read_reply(reply, parse_json(request.body)["response_format"]["json_schema"]["schema"])
    except NoAnswer:
        return False
    return True
