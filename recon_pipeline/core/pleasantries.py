"""Telling the thanks and goodbyes that end a conversation from its requests and answers."""

import re

_THANKS = re.compile(r"\b(thanks|thank you|thx|cheers|bye|goodbye)\b", re.IGNORECASE)
_COURTESY = re.compile(r"(you're welcome|you are welcome|anything else|goodbye|bye)\W*", re.IGNORECASE)


def is_courtesy(reply: str) -> bool:
    """Whether a reply says nothing but such things as "You're welcome! Anything else?"."""
    sentences = [one for one in re.split(r"(?<=[.!?])\s+", reply.strip()) if one]
    return bool(sentences) and all(map(_COURTESY.fullmatch, sentences))


def is_closing(request: str, reply: str) -> bool:
    """Whether a turn surely holds no request and no answer. The reply is empty if there was none."""
    return bool(_THANKS.search(request)) and "?" not in request and (not reply or is_courtesy(reply))


def may_be_closing(request: str, reply: str) -> bool:
    """Also true where it is unsure, for a turn that follows others. Such a reply must not become a reference."""
    return is_closing(request, reply) or is_courtesy(reply)
