"""Who the names in a file are. One person is one annotator, however a file spells them."""

from collections.abc import Mapping

from labeller.importing.mapping.columns import listed
from labeller.models import Annotator, Project
from labeller.text.names import name_key


class People:
    """`project` is unsaved when the import is to make it. `met` gives the annotator's name for each spelling so far."""

    def __init__(self, project: Project) -> None:
        everyone = project.annotators.select_related("user").order_by("-pk") if project.pk else ()
        self._known: dict[str, Annotator] = {one.name: one for one in everyone}
        self._by_key = {name_key(one.name): one.name for one in everyone}
        # Where a project holds two spellings of a name, a third is the one with an account.
        for one in everyone:
            if one.user:
                self._by_key |= dict.fromkeys((name_key(one.user.username), name_key(one.name)), one.name)
        self.met: dict[str, str] = {}

    def name(self, spelt: str) -> str:
        if spelt not in self.met:
            self.met[spelt] = spelt if spelt in self._known else self._by_key.setdefault(name_key(spelt), spelt)
        return self.met[spelt]

    def fields(self, marks: Mapping[str, dict[str, bool]]) -> dict[str, dict[str, bool]]:
        """What the file says of each annotator, from `marks` by the key of a name."""
        return {name: marks.get(name_key(spelt), {}) for spelt, name in self.met.items()}

    def warnings(self, marks: Mapping[str, dict[str, bool]]) -> list[str]:
        known = {name: (self._known[name], said) for name, said in self.fields(marks).items() if name in self._known}
        lists = {
            "Taken as another spelling of an annotator's name": [s for s, name in self.met.items() if s != name],
            "Labels under a member's name are that member's": [name for name, (one, _) in known.items() if one.user],
            "Simulated or set aside in the file but not in this project, where their labels count as people's": [
                name for name, (one, said) in known.items() if not all(getattr(one, mark) for mark in said)
            ],
        }
        return [f"{what}: {listed(names)}." for what, names in lists.items() if names]
