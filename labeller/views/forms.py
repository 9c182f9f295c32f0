"""Form fields that several pages share."""

import re
from typing import Any

from django import forms

LONGEST_PROJECT_NAME = 100


def unix_lines(text: str) -> str:
    """Browsers send CRLF, which would make untouched text look edited."""
    return text.replace("\r\n", "\n").strip()


class ProseField(forms.CharField):
    def __init__(self, *, rows: int, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows, "dir": "auto"}), **options)

    def to_python(self, value: Any) -> str:
        return unix_lines(super().to_python(value) or "")


class ListField(ProseField):
    """Short entries, one on each line or with commas between."""

    def __init__(self, **options: Any) -> None:
        super().__init__(rows=3, **options)

    def clean(self, value: Any) -> list[str]:
        entries = [entry.strip() for entry in re.split(r"[\n\t,;]", super().clean(value)) if entry.strip()]
        if self.required and not entries:
            raise forms.ValidationError(self.error_messages["required"])
        return entries


class ConfirmationForm(forms.Form):
    """Asks for a word to be typed before a step that cannot be undone."""

    confirmation = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}))

    def __init__(self, data: Any, word: str) -> None:
        super().__init__(data)
        self.word = word
        self.fields["confirmation"].label = f"Type “{word}” to confirm"

    def clean_confirmation(self) -> str:
        if self.cleaned_data["confirmation"].casefold() != self.word.casefold():
            raise forms.ValidationError(f"That is not “{self.word}”. Nothing was changed.")
        return self.word
