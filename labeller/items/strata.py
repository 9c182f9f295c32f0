"""How an item came to be labelled, and so how much it counts for.

`Item.stratum` is empty for most. It is PICKED for one that someone queued by hand. Every item that a sample by
verdict could have drawn has "DRAW/NUMBER/SIZE": which draw, which of its strata, and how many items that held.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from django.db.models import Q

from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.models import Project
from labeller.models.projects import Dimension

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from metrics.design import Design

PICKED = "picked"
WEIGHTED = (
    "Some items were drawn by a judge's verdict, so figures weight each by how many it stands for. "
    "Counts of items are not weighted."
)


def is_stratum(text: str) -> bool:
    return bool(re.fullmatch(rf"({PICKED}|[0-9a-f]{{1,16}}/[0-9]{{1,3}}/[1-9][0-9]{{0,11}})?", text))


def stratum_name(draw: int, number: int, size: int) -> str:
    return f"{draw:x}/{number}/{size}"


class Strata:
    """`of_item` has the stratum of each item that has one, by primary key, and `counted` those of them that count.

    A stratum's counted items share its size between them. A draw's weights then average 1, so that beside other items
    it counts for as many as were labelled, and once all are labelled the weights are gone.
    """

    def __init__(self, of_item: Mapping[int, str], counted: Iterable[int]) -> None:
        self._of_item, self._counted = of_item, set(counted)
        drawn = Counter(of_item[pk] for pk in self._counted if pk in of_item and of_item[pk] != PICKED)
        parts = {name: (name.partition("/")[0], int(name.rpartition("/")[2])) for name in sorted(drawn)}
        labelled, held = Counter[str](), Counter[str]()
        for name, (draw, size) in parts.items():
            labelled[draw], held[draw] = labelled[draw] + drawn[name], held[draw] + size
        self._records = {
            name: (number, size / drawn[name] * labelled[draw] / held[draw], size, drawn[name])
            for number, (name, (draw, size)) in enumerate(parts.items(), 1)
        }
        self.picked = sum(of_item.get(pk) == PICKED for pk in self._counted)

    def __bool__(self) -> bool:
        return bool(self._records or self.picked)

    @property
    def cautions(self) -> list[str]:
        picked = f"Figures leave out the items that were picked by hand ({self.picked:,}), since they are no sample."
        return [WEIGHTED] * bool(self._records) + [picked] * bool(self.picked)

    def design(self, item_ids: Sequence[int], groups: ArrayLike) -> Design:
        """For `metrics`: just the groups, where nothing has a weight."""
        import numpy as np

        from metrics.design import stratified

        if not self or not len(item_ids):
            return np.asarray(groups)
        return stratified(groups, *np.array(list(map(self._record, item_ids))).T)

    def _record(self, pk: int) -> tuple[int, float, int, int]:
        name = self._of_item.get(pk, "")
        if name in self._records and pk in self._counted:
            return self._records[name]
        # The labelled ones speak for the rest of a stratum.
        return 0, float(name != PICKED and name not in self._records), 0, 0


@shared
def strata_of(dimension: Dimension) -> Strata:
    """Over the items with a label or gold. Hand-picked ones count like any other where none is a sample anyway."""
    project = dimension.project
    if not project.items.filter(stratum__gt="").exists():
        return Strata({}, ())
    marked = dimension.items.filter(stratum__gt="")
    of_item = dict(zip(*read_columns(marked, "pk", "stratum"), strict=True))
    labelled = dimension.items.filter(Q(label_count__gt=0) | ~Q(gold=""))
    sampled = (
        project.sampling == Project.Sampling.RANDOM or project.samples.exists() or set(of_item.values()) - {PICKED}
    )
    if not (sampled and labelled.exclude(stratum=PICKED).exists()):
        return Strata({}, ())
    return Strata(of_item, labelled.filter(stratum__gt="").values_list("pk", flat=True))
