"""Taking a reasoning model's thinking out of what it wrote."""

import re

_TAG = "(?:think|thinking|thought|reasoning)"
# Only at the start: further on, such a tag is something that the answer talks about.
_OPENS = re.compile(rf"\s*(?:<({_TAG})>|\[THINK\])", re.IGNORECASE)
# Where the chat template opens the block, the text has only its end, at the end of a line or before JSON.
_CLOSES_ALONE = re.compile(r"</think>(?=[ \t]*(?:[\r\n{\[]|$))")


def without_thinking(text: str) -> str:
    """Gives "" if the thinking was cut off."""
    if "<" not in text and "[THINK]" not in text:
        return text
    start = 0
    while opened := _OPENS.match(text, start):
        end = f"</{opened[1]}>" if opened[1] else r"\[/THINK\]"
        if not (closed := re.compile(end, re.IGNORECASE).search(text, opened.end())):
            return ""
        start = closed.end()
    if not start and (closed := _CLOSES_ALONE.search(text)) and "<think>" not in text[: closed.start()]:
        start = closed.end()
    return text[start:].lstrip() if start else text
