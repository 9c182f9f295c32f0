"""The buttons of the labelling page, and the keys that press them."""

from dataclasses import dataclass

from labeller.scale import FAIL, PASS, Scale

# Letters that no other control on the labelling page or the reveal uses.
SPARE_KEYS = "1234567890qweyiadhjlzbm"
PAIR_CHOICES = {
    "first": ("Answer 1", "1 arrowleft"),
    "tie": ("Tie", "t"),
    "second": ("Answer 2", "2 arrowright"),
}


@dataclass(frozen=True)
class Choice:
    value: str
    title: str
    keys: str

    @property
    def key(self) -> str:
        return self.keys[:1].upper()


def choices(scale: Scale) -> list[Choice]:
    """In the order of the buttons. A numbered scale answers to its own digits."""
    if scale.is_pair:
        return [Choice(value, *button) for value, button in PAIR_CHOICES.items() if value in scale.choices]
    if scale.is_pass_fail:
        return [Choice(PASS, PASS, "p"), Choice(FAIL, FAIL, "f")]
    digits = [label if len(label) == 1 else "0" if label == "10" else "" for label in scale.labels]
    numbered = all(digit.isascii() and digit.isdigit() for digit in digits) and len(set(digits)) == len(digits)
    keys = digits if numbered else [*SPARE_KEYS, *[""] * len(scale.labels)]
    return [Choice(label, label, key) for label, key in zip(scale.labels, keys, strict=False)]


def title_of(scale: Scale, label: str, order: str) -> str:
    """A stored label, or a judge's other outcome, as someone who sees the answers in `order` would name it."""
    return PAIR_CHOICES[scale.shown(label, order)][0] if scale.is_pair and label in scale.labels else label
