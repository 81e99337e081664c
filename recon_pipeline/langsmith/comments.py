"""What the comments of recon's feedback say of a conversation."""

from recon_pipeline.core.keys import shown_keys
from recon_pipeline.core.records import JsonObject


def about_conversation(turn_count: int, details: JsonObject) -> str:
    """`details` are those of its judgement, or empty where its content must stay out."""
    keys = shown_keys(details.get("keys", {}))
    turns = "1 turn" if turn_count == 1 else f"{turn_count:,} turns"
    return f"About the whole conversation of {turns}." + (f" Key: {'; '.join(keys)}" if keys else "")
