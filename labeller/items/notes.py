"""What people write beside a label, a skip or a ruling."""

from labeller.errors import InvalidInput
from labeller.models import Item

MAX_NOTE_LENGTH = 10_000
MAX_CAUSE_LENGTH = 80


def checked(text: str, name: str = "note", longest: int = MAX_NOTE_LENGTH) -> str:
    # A browser counts a line break as one character, and a form sends it as two.
    if (length := len(text) - text.count("\r\n")) > longest:
        raise InvalidInput(f"A {name} holds {longest:,} characters at most, and this one has {length:,}.")
    return text.strip()


def is_redacted(item_id: int) -> bool:
    return Item.objects.filter(pk=item_id, redacted=True).exists()


def unless_redacted(item_id: int, text: str) -> str:
    """A page that was open during a redaction may send a note that quotes the item."""
    return "" if text and is_redacted(item_id) else text
