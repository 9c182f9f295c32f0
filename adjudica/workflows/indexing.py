"""Building big projects' text indexes in the background, without slowing what people are doing."""

import time
from contextlib import suppress

from adjudica.workflows.residue import UNDER_WAY
from judging.models import Run
from judging.runs.chunk import closing
from labeller.db import text_index
from labeller.models import Import, Job, Project
from labeller.queues.assignment import someone_is_labelling

# On a busy site, each spell of work is followed by a rest this many times as long.
SPELL_SECONDS, REST = 0.02, 20


def unindexed_projects() -> list[int]:
    return [project.pk for project in Project.objects.all() if _is_due(project)]


def _is_due(project: Project) -> bool:
    """An import or a job that is under way would be slowed, and may change the items again."""
    if text_index.next_gap(project) is None or Import.objects.filter(state__in=UNDER_WAY).exists():
        return False
    return not project.jobs.filter(state__in=Job.UNDER_WAY).exists()


def build_index(project_id: int) -> None:
    resumed_at = time.monotonic()

    def give_way() -> bool:
        nonlocal resumed_at
        if time.monotonic() - resumed_at > SPELL_SECONDS:
            if someone_is_labelling() or Run.objects.filter(state=Run.State.RUNNING, batch=False).exists():
                closing.wait(REST * SPELL_SECONDS)
            resumed_at = time.monotonic()
        return not closing.is_set()

    with suppress(Project.DoesNotExist):
        project = Project.objects.get(pk=project_id)
        while _is_due(project) and text_index.add_segment(project, go_on=give_way):
            pass
