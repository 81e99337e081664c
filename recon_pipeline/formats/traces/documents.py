"""What a retriever or a search found."""

from recon_pipeline.core.records import Json, JsonObject, canonical, is_blank

_TEXT_FIELDS = ("page_content", "pageContent", "text", "content")
_LIST_FIELDS = ("documents", "docs", "output", "outputs", "results")


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else canonical(value).decode()


def find_documents(value: Json) -> list[JsonObject]:
    """Retrieved items as `text`, `id` and `metadata`. Those with no text are no evidence and are left out."""
    if is_blank(value):
        return []
    if isinstance(value, list):
        is_scored = len(value) == 2 and isinstance(value[0], dict | str) and isinstance(value[1], float)
        return [document for item in (value[:1] if is_scored else value) for document in find_documents(item)]
    if isinstance(value, dict):
        if "lc" in value and "kwargs" in value:
            return find_documents(value["kwargs"])
        if text_field := next((name for name in _TEXT_FIELDS if name in value), None):
            metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else {}
            others = {name: item for name, item in value.items() if name not in (text_field, "metadata", "id", "type")}
            found = {"text": as_text(value[text_field]), "id": value.get("id"), "metadata": others | metadata}
            return [] if is_blank(value[text_field]) else [found]
        if list_field := next((name for name in _LIST_FIELDS if name in value), None):
            return find_documents(value[list_field])
        lists = [item for item in value.values() if isinstance(item, list)]
        if (len(lists) == 1 and all(isinstance(item, dict) for item in lists[0])) or len(value) == 1:
            return find_documents(lists[0] if lists else next(iter(value.values())))
    return [{"text": as_text(value), "id": None, "metadata": {}}]
