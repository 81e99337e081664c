"""Telling the thanks and goodbyes that end a conversation from its requests and answers.

A text is surely a pleasantry only if it is made of known phrases from start to end, so an unknown word is a no.
"""

import re
from functools import cache
from typing import NamedTuple

from recon_pipeline.engine.pleasantry_phrases import ASKING, LANGUAGES

_LONGEST = 400
_SHORT_REQUEST, _SHORT_REPLY = 80, 160
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Not the emoji that can be an answer or a complaint, such as a tick or a thumb turned down.
_DECORATION = "😀-😊😍😎🙂🤗🥰☺🙏👋👍👌🙌❤💙✨🌟🎉✈\U0001f3fb-\U0001f3ff\ufe0f"
# Any other sign is a word, and so is a dot inside an address. No phrase has those.
_WORD = re.compile(
    rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[.:](?=[a-z])|[^\s.,;:!?¡¿…'’*)~～。、，！？—–{_DECORATION}-]",
)
_VOCABULARY = frozenset(_WORD.findall(re.sub(r"[][()|]", " ", " ".join(map(" ".join, LANGUAGES)))))
_QUESTION = re.compile("[?？؟]")
_OPENS_WITH_A_QUESTION = re.compile("[^.!。！।\n]*?[?？؟]")
_FIGURE = re.compile(r"[\d@]|://")


class _Grammar(NamedTuple):
    request: re.Pattern[str]
    reply: re.Pattern[str]
    thanks: re.Pattern[str]
    welcome: re.Pattern[str]
    offer: re.Pattern[str]
    goodbye: re.Pattern[str]


def is_courtesy(reply: str) -> bool:
    """Whether a reply says nothing but such things as "You're welcome! Anything else?"."""
    if len(reply) > _LONGEST:
        return False
    # Every answer comes through here, and most leave at their first or second word.
    end = 0
    while word := _WORD.search(reply, end):
        if word[0].lower() not in _VOCABULARY:
            return False
        end = word.end()
    # A bare `goodbye` is a classifier's label.
    is_label = reply.isascii() and reply.isalpha() and not reply.istitle()
    words = _words(reply)
    return not is_label and any(grammar.reply.fullmatch(words) for grammar in _grammars())


def is_closing(request: str, reply: str) -> bool:
    """Whether a turn surely holds no request and no answer. The reply is empty if there was none."""
    if len(request) > _LONGEST or _QUESTION.search(request) or (reply.strip() and not is_courtesy(reply)):
        return False
    asked, said = _words(request), _words(reply)
    # In one language, since "Merci" for "Thanks" is a translation.
    return any(one.request.fullmatch(asked) and (not said or one.reply.fullmatch(said)) for one in _grammars())


def may_be_closing(request: str, reply: str) -> bool:
    """Also true where it is unsure, for a turn that follows others. Such a reply must not become a reference."""
    if is_courtesy(reply) or is_closing(request, ""):
        return True
    if _QUESTION.search(request) or max(len(request), len(reply)) > 3 * _LONGEST:
        return False
    asked, said, grammars = _words(request), _words(reply), _grammars()
    asks, thanks = _asking().search(asked), any(one.thanks.search(asked) for one in grammars)
    welcomes = any(one.welcome.match(said) for one in grammars)
    if thanks and welcomes:
        return True
    if _FIGURE.search(reply):
        return False
    says_goodbye = any(one.goodbye.search(said) for one in grammars)
    if asks:
        return thanks and says_goodbye  # as for "I want to think it over, thanks"
    offers = any(one.offer.search(said) for one in grammars)
    if says_goodbye or (thanks and offers) or (welcomes and (offers or not _QUESTION.search(reply))):
        return True
    is_brief = thanks or (len(request) <= _SHORT_REQUEST and not _FIGURE.search(request))
    return is_brief and len(reply) <= _SHORT_REPLY and (offers or not _OPENS_WITH_A_QUESTION.match(reply))


def _words(text: str) -> str:
    """Each word with a space before it."""
    return "".join(f" {word}" for word in _WORD.findall(text.lower()))


def _pattern(*phrases: str) -> str:
    """Any one of the phrases, as a regular expression over `_words`."""
    signs = {"(": "(?:", "[": "(?:", ")": ")", "]": ")?", "|": "|"}
    tokens = re.findall(rf"[][()|]|{_WORD.pattern}", "|".join(phrases))
    return "(?:" + "".join(signs.get(token) or rf" {token}\b" for token in tokens) + ")"


@cache
def _grammars() -> list[_Grammar]:
    """A phrase that has matched is never given back, which keeps matching linear."""
    grammars = []
    for one in LANGUAGES:
        thanks = _pattern(one.done, one.thanks, one.goodbye)
        polite = _pattern(one.welcome, one.offer, one.goodbye, one.thanks)
        user_filler, filler = _pattern(one.user_filler), _pattern(one.filler)
        request = f"(?:(?!{thanks}){user_filler})*+(?>{thanks})(?:{thanks}|{user_filler})*+"
        reply = f"(?:(?!{polite}){filler})*+(?>{polite})(?:{polite}|{filler})*+"
        welcome = f"{filler}*+{_pattern(one.welcome)}"
        sources = request, reply, thanks, welcome, _pattern(one.offer), _pattern(one.goodbye)
        grammars.append(_Grammar(*map(re.compile, sources)))
    return grammars


@cache
def _asking() -> re.Pattern[str]:
    return re.compile(_pattern(ASKING))
