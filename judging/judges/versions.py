"""Making judges and their versions, and finding one by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Max, QuerySet

from judging.judges.caps import check_edit_keeps_caps
from judging.judges.endpoints import checked_base_url, endpoint_at
from judging.judges.params import billing_warnings
from judging.judges.price_list import PRICE_SETTINGS, fill_in_prices
from judging.judges.probability import suited_threshold
from judging.judges.prompt_gaps import prompt_gaps
from judging.judges.ready import BUILT_INS, Block, environment_blocks
from judging.judges.score_rule import ScoreRule
from judging.models import Endpoint, Example, Judge, JudgeVersion, Membership
from judging.models.judges import Limit
from judging.models.kinds import kinds_that
from judging.provider.dialects import ignored_at
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.hints import Hinted, OffPage
from labeller.models import Project
from labeller.models.projects import Dimension
from labeller.projects.dimensions import find_dimension
from labeller.projects.rubrics import current_rubrics
from labeller.scale import Scale

MAX_NAME_LENGTH = 100
MAX_MARKERS, MAX_MARKER_LENGTH = 100, 200


Parser, Format = JudgeVersion.Parser, JudgeVersion.ReplyFormat
_NOT_SETTINGS = ("id", "judge", "number", "created_at")
SETTINGS = (
    *(field.name for field in JudgeVersion._meta.fields if field.name not in _NOT_SETTINGS),
    "examples",
    "members",
    "limit",
)
# The primary key of a record that is only planned. A query by it finds nothing.
PLANNED = 0


def find_judge(project: Project, name: str) -> Judge:
    """The project's judge of this name. A ready judge that was never used is only planned."""
    return project.judges.filter(name=name).first() or planned_version(project, name).judge


def current_version(judge: Judge) -> JudgeVersion:
    if judge.pk == PLANNED:
        return planned_version(judge.project, judge.name)
    return judge.versions.select_related("endpoint").latest("number")


def planned_version(project: Project, name: str) -> JudgeVersion:
    """The version that a run started now would have. It writes nothing: `stored` does that.

    It is not the newest stored one if the judge is yet to be used, or follows a JUDGE_ block that has changed.
    """
    judge = project.judges.filter(name=name).first()
    previous = current_version(judge) if judge else None
    settings = dict[str, Any]()
    judge = judge or Judge(pk=PLANNED, project=project, name=name, from_environment=name not in BUILT_INS)
    if previous is None and name in BUILT_INS:
        settings = {"kind": BUILT_INS[name].kind, "options": BUILT_INS[name].options}
    elif judge.from_environment and (block := environment_blocks().get(name)):
        settings = _block_settings(name, block)
        if previous and (previous.endpoint, previous.model) == (settings["endpoint"], settings["model"]):
            return previous
    elif previous is None:
        names = dict.fromkeys([*project.judges.values_list("name", flat=True), *environment_blocks(), *BUILT_INS])
        raise InvalidInput(f"There is no judge {name!r} in {project.slug}. Its judges are: {', '.join(names)}.")
    elif previous.members:
        settings = {"members": [planned_version(project, member) for member in previous.member_names]}
    version = _next_version(judge, previous, settings)
    version.pk = version.pk or PLANNED
    return version


def stored(version: JudgeVersion) -> JudgeVersion:
    """A planned version, saved."""
    if version.pk != PLANNED:
        return version
    settings = {name: getattr(version, name) for name in SETTINGS}
    with locked(project := version.judge.project):
        settings["members"] = list(map(stored, version.members))
        if version.endpoint:
            settings["endpoint"] = endpoint_at(base_url=version.endpoint.base_url, key_env=version.endpoint.key_env)
        saved = save_judge(project=project, name=version.judge.name, **settings)
        Judge.objects.filter(pk=saved.judge_id).update(from_environment=version.judge.from_environment)
    return saved


def ready_version(project: Project, name: str) -> JudgeVersion:
    return stored(planned_version(project, name))


def offered_built_ins(project: Project, *, requested: bool = False) -> list[str]:
    """Those that a page lists: all on request, and otherwise the ones that the project has used."""
    if requested:
        return list(BUILT_INS)
    used = set(project.judges.filter(archived=False).values_list("name", flat=True))
    return [name for name in BUILT_INS if name in used]


def is_editable(version: JudgeVersion) -> bool:
    """A built-in judge is not. An unsaved version stands for a judge yet to be made."""
    return version.kind in kinds_that("editable") and (version.pk is None or version.judge.name not in BUILT_INS)


def check_editable(version: JudgeVersion) -> None:
    if not is_editable(version):
        raise InvalidInput("This judge has no settings to edit. Make a new judge instead.", code="judge_not_editable")


def check_in_use(judge: Judge) -> None:
    if judge.archived:
        raise InvalidInput(
            Hinted(f"{judge.name} is archived. Bring it back first", OffPage(" (`adjudica judge archive --undo`)"), ".")
        )


def listed_versions(project: Project) -> QuerySet[JudgeVersion]:
    """The versions to offer in a list, which leave out the archived judges."""
    return current_versions(project).filter(judge__archived=False)


def current_versions(project: Project) -> QuerySet[JudgeVersion]:
    """The newest version of each of a project's judges."""
    newest = project.judges.annotate(newest=Max("versions__pk")).values("newest")
    versions = JudgeVersion.objects.filter(pk__in=newest).select_related("judge", "endpoint")
    return versions.prefetch_related("limits", "judge__project").order_by("judge__name")


def checked_name(name: str) -> str:
    if not 0 < len(name := name.strip()) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidInput(f"A judge's name is 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def save_judge(*, project: Project, name: str, **settings: Any) -> JudgeVersion:
    """Create a judge or give it a new version. `settings` are among SETTINGS; the rest stay as they were.

    Saving what is there already makes no version, so it is safe to repeat.
    """
    name = checked_name(name)
    # A savepoint, so that a caller that holds the lock and catches a refusal is not left half a judge.
    with locked(project), transaction.atomic():
        judge, new = Judge.objects.get_or_create(project=project, name=name)
        previous = None if new else current_version(judge)
        version = _next_version(judge, previous, settings)
        if version is previous:
            return version
        if previous:
            check_edit_keeps_caps(previous, version)
        version.save()
        Membership.objects.bulk_create(Membership(ensemble=version, member=member) for member in version.members)
        Limit.objects.bulk_create(Limit(version=version, dimension_id=pk) for pk in version.limit)
        Example.objects.bulk_create(
            Example(
                version=version,
                item_id=example["item"],
                dimension_id=example["dimension"],
                label=example["label"],
                reason=example["reason"],
            )
            for example in version.examples
        )
        if previous and (version.model, version.endpoint) != (previous.model, previous.endpoint):
            Judge.objects.filter(pk=judge.pk).update(from_environment=False, checks_cuts=True)
        if previous:
            for ensemble in current_versions(project).filter(memberships__member=previous):
                members = [version if member == previous else member for member in ensemble.members]
                save_judge(project=project, name=ensemble.judge.name, members=members)
    return version


def _next_version(judge: Judge, previous: JudgeVersion | None, settings: dict[str, Any]) -> JudgeVersion:
    """Checked and unsaved, or `previous` if these settings change nothing."""
    if previous and not settings:
        return previous
    before = {setting: getattr(previous, setting) for setting in SETTINGS} if previous else {}
    if "limit" in settings:
        settings = {"limit_assumed": False} | settings
    version = JudgeVersion(judge=judge, number=previous.number + 1 if previous else 1, **(before | settings))
    version.prompt, version.model = tidy_prompt(version.prompt), version.model.strip()
    version.quote_types = list(dict.fromkeys(version.quote_types))
    if _is_bespoke(version) and not version.limit and len(judge.project.dimensions) == 1:
        version.limit, version.limit_assumed = [judge.project.dimension.pk], True
    if previous is None and "parser" not in settings and "response_format" in ignored_settings(version):
        version.parser = Parser.LENIENT  # With no schema to hold it, a model often puts its JSON in a code fence.
    if version.backend.has_prompt:
        version.threshold = suited_threshold(version).stored
    # A planned version that is being stored has had its prices filled in already.
    if "prices_listed" not in settings:
        fill_in_prices(version, previous, prices_given=any(name in settings for name in PRICE_SETTINGS))
    if previous and all(getattr(version, setting) == value for setting, value in before.items()):
        return previous
    if judge.name in BUILT_INS and version.kind != BUILT_INS[judge.name].kind:
        raise InvalidInput(f"{judge.name!r} is a built-in judge. Choose another name.", code="built_in_name")
    if previous and version.kind != previous.kind:
        raise InvalidInput(f"{judge.name!r} is a {previous.kind} judge already. Choose another name.")
    version.backend.validate(version)
    return version


def ignored_settings(version: JudgeVersion) -> list[str]:
    """The parameters of its requests that have no effect at its endpoint."""
    sent = {"response_format": version.reply_format == Format.SCHEMA, "reasoning_effort": version.reasoning_effort}
    return [name for name in ignored_at(version.endpoint.base_url) if sent[name]] if version.endpoint else []


def rule_of(version: JudgeVersion) -> ScoreRule:
    return ScoreRule(**version.threshold)


def _is_bespoke(version: JudgeVersion) -> bool:
    """Whether it was written for the question at hand, and so cannot be asked about one that is added later."""
    own_code = version.backend.runnable and not version.backend.served
    markers = version.parser == Parser.MARKERS or version.reply_format in (Format.MARKERS, Format.OWN)
    return own_code or bool(version.prompt) or markers


def judged_dimension(version: JudgeVersion, name: str | None) -> Dimension:
    """The one that is named, or else the first that it judges."""
    project = version.judge.project
    return find_dimension(project, name) if name else (version.dimensions or project.dimensions)[0]


def limit_named(project: Project, names: Sequence[str]) -> list[int]:
    """A version's `limit`. An empty name stands for every dimension."""
    return [find_dimension(project, name).pk for name in names if name]


def _block_settings(name: str, block: Block) -> dict[str, Any]:
    for suffix, value in (("MODEL", block.model), ("BASE_URL", block.base_url)):
        if not value:
            raise InvalidInput(
                f"The judge {name!r} lacks {block.prefix}{suffix}. Set it in the environment or in .env."
            )
    address = {"base_url": checked_base_url(block.base_url), "key_env": block.key_env}
    planned = Endpoint(pk=PLANNED, name=urlsplit(block.base_url).netloc, **address)
    endpoint = Endpoint.objects.filter(**address).order_by("pk").first() or planned
    return {"kind": "model", "endpoint": endpoint, "model": block.model}


def create_judge(*, project: Project, name: str, **settings: Any) -> JudgeVersion:
    """`save_judge` for a name that must be new, unless the judge is just what this call would make."""
    taken = InvalidInput(f"There is a judge named {name!r} already. Choose another name, or edit that judge.")
    if name.strip() in BUILT_INS:
        raise taken
    with locked(project), transaction.atomic():
        version = save_judge(project=project, name=name, **settings)
        if version.number > 1:
            raise taken  # Which rolls the new version back.
    return version


def describe(version: JudgeVersion) -> str:
    built_in = BUILT_INS.get(version.judge.name)
    return built_in.description if built_in else version.backend.describe(version)


def add_model_judge(
    *,
    project: Project,
    name: str,
    base_url: str,
    key_env: str | None = None,
    concurrency: int | None = None,
    **settings: Any,
) -> JudgeVersion:
    """`save_judge` for the command line, which names an endpoint by its URL and may leave the reply format unsaid."""
    with locked(project):
        old = current_versions(project).filter(judge__name=name.strip()).first() or JudgeVersion()
        if key_env is None and old.endpoint and old.endpoint.base_url == checked_base_url(base_url):
            key_env = old.endpoint.key_env
        endpoint = endpoint_at(base_url=base_url, key_env=key_env or "", concurrency=concurrency)
        prompt, parser = tidy_prompt(settings.get("prompt", old.prompt)), settings.get("parser", old.parser)
        # A change of parser alone must leave the request as it was, so that the stored replies are read again.
        if not old.pk or (
            prompt != old.prompt and format_mismatch(JudgeVersion(parser=parser, reply_format=old.reply_format))
        ):
            settings.setdefault("reply_format", usual_reply_format(prompt, parser))
        return save_judge(project=project, name=name, kind="model", endpoint=endpoint, **settings)


def usual_reply_format(prompt: str, parser: str) -> str:
    """The one that suits a judge whose author has not chosen any."""
    if parser != Parser.MARKERS:
        return Format.SCHEMA
    return Format.OWN if prompt and "reply_format" not in prompt else Format.MARKERS


def version_warnings(version: JudgeVersion) -> list[str]:
    """What to tell whoever saves or opens a judge."""
    rubrics = current_rubrics(version.dimensions) if version.prompt or version.members else []
    gaps = dict.fromkeys(gap for rubric in rubrics for gap in prompt_gaps(version, rubric))
    return [*filter(None, [format_mismatch(version)]), *_ignored_warnings(version), *billing_warnings(version), *gaps]


def _ignored_warnings(version: JudgeVersion) -> list[str]:
    ignored, warnings = ignored_settings(version), []
    if "response_format" in ignored and version.parser == Parser.STRICT:
        warnings.append("This endpoint ignores the reply's schema, so JSON may come fenced. Use the lenient parser.")
    if "reasoning_effort" in ignored:
        warnings.append("This endpoint ignores the reasoning effort.")
    return warnings


def format_mismatch(version: JudgeVersion) -> str:
    """A warning when the judge is asked for one kind of reply and read for another."""
    asks_markers, reads_markers = version.reply_format == Format.MARKERS, version.parser == Parser.MARKERS
    if version.reply_format == Format.OWN or asks_markers == reads_markers:
        return ""
    asked_for, read = ("a marker", "JSON") if asks_markers else ("JSON", "markers")
    return f"The judge is asked for {asked_for}, but its parser looks for {read}. Change the reply format to match."


def tidy_prompt(prompt: str) -> str:
    """A browser and an editor end lines differently, which should make no new version and miss no cached reply."""
    return prompt.replace("\r\n", "\n").strip()


def marked_scale(project: Project, limit: Sequence[int]) -> Scale:
    """The one that a judge's markers stand for labels of."""
    return replace((project.dimension_with(limit[0]) if limit else project.dimension).scale, optional=False)


def read_marker_lines(lines: list[str], scale: Scale) -> dict[str, str]:
    """Read TEXT=LABEL lines. The text may hold equals signs itself."""
    markers: dict[str, str] = {}
    for line in lines:
        text, _, word = line.rpartition("=")
        label = scale.read(word)
        if not text.strip() or label is None:
            raise InvalidInput(
                f"A marker is TEXT=LABEL, with one of the labels {', '.join(scale.labels)}. Found {line!r}.",
                code="bad_marker",
            )
        if markers.setdefault(text.strip(), label) != label:
            raise InvalidInput(f"The marker {text!r} is given two labels.")
    if len(markers) > MAX_MARKERS or any(len(text) > MAX_MARKER_LENGTH for text in markers):
        raise InvalidInput(f"Give at most {MAX_MARKERS} markers, each of at most {MAX_MARKER_LENGTH} characters.")
    return markers
