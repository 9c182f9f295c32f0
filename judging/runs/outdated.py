"""Whether a run still speaks for its judge."""

from collections.abc import Iterator

from judging.judges.ready import environment_blocks
from judging.judges.sameness import behaviour_of, edits
from judging.judges.versions import current_version
from judging.models import Call, Run
from judging.runs.model_calls import sent_elsewhere
from labeller.models import Rubric
from labeller.projects.rubrics import current_rubric


def edits_since(run: Run) -> list[str]:
    """Such as "its prompt" or "the rubric": whatever could change its verdicts on its dimension."""
    version, rubric = run.version, current_rubric(run.dimension)
    if version.members:
        now = current_version(version.judge)
        found = [] if now.member_names == version.member_names else ["its list of members"]
        for child in _asking(run):
            found += [f"the {what} of its member {child.version.judge.name}" for what in _edits(child, rubric)]
    else:
        found = [f"its {what}" for what in _edits(run, rubric)]
    if rubric != run.rubric and behaviour_of(version, run.rubric) != behaviour_of(version, rubric):
        found.append("the rubric")
    return list(dict.fromkeys(found))


def _asking(run: Run) -> list[Run]:
    """The runs whose calls went to a judge with no members."""
    return list(run.children.select_related("version__judge", "version__endpoint")) if run.version.members else [run]


def _edits(run: Run, rubric: Rubric) -> Iterator[str]:
    version = run.version
    changed = edits(version, current_version(version.judge), rubric)
    yield from ["code or threshold"] if changed and version.backend.scores else changed
    if sent_elsewhere(run):
        yield "endpoint"
    copied = not version.backend.runnable and run.parent_id
    if (
        copied
        and version.runs.filter(
            purpose=Run.Purpose.EVALUATION, pk__gt=run.pk, pins__dimension=rubric.dimension_id
        ).exists()
    ):
        yield "file of verdicts"
    # A JUDGE_ block makes its new version only when the judge is next run or changed.
    if version.endpoint and version.judge.from_environment and (block := environment_blocks().get(version.judge.name)):
        if block.model != version.model:
            yield "model"
        if block.base_url.rstrip("/").removesuffix("/chat/completions") != version.endpoint.base_url:
            yield "endpoint"


def newer_models(run: Run) -> list[str]:
    """The ids that servers last answered its judge under, where this run's replies came from other models."""
    found, named = [], Call.objects.exclude(reported_model="").values_list("reported_model", flat=True)
    for one in _asking(run):
        if one.version.endpoint_id:
            alike = one.version.judge.versions.filter(endpoint=one.version.endpoint_id, model=one.version.model)
            newest = named.filter(run__version__in=alike, cached=False).order_by("-pk").first()
            if newest and (heard := set(named.filter(run=one).distinct())) and newest not in heard:
                found.append(newest)
    return found
