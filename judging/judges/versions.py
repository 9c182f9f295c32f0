"""Making judges and their versions, and finding one by name: the built-in ones and JUDGE_ blocks included."""

import math
import os
import re
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from judging.judges.endpoints import checked_base_url, endpoint_at
from judging.judges.members import describe_joint, joint_options, members_of
from judging.judges.offline import Dials
from judging.judges.prompt_gaps import prompt_gaps
from judging.judges.prompts import check_template
from judging.models import Judge, JudgeVersion
from labeller.db.locking import locked
from labeller.errors import Refusal
from labeller.models import Project
from labeller.projects.rubrics import current_rubric
from labeller.scale import Scale

Kind, Parser, Format = JudgeVersion.Kind, JudgeVersion.Parser, JudgeVersion.ReplyFormat
LONGEST_NAME = 100
MOST_TOKENS = 1_000_000
MAX_MARKERS, MAX_MARKER_LENGTH = 100, 200
SETTINGS = tuple(
    field.name for field in JudgeVersion._meta.fields if field.name not in ("id", "judge", "number", "created_at")
)


@dataclass(frozen=True)
class BuiltIn:
    kind: str
    description: str
    dials: Dials | None = None


BUILT_INS = {
    "mock-clean": BuiltIn(Kind.MOCK, "Usually right, with no bias", Dials(3.0, 0.0, 0.0)),
    "mock-first": BuiltIn(Kind.MOCK, "Favours whatever comes first", Dials(3.0, 2.4, 0.0)),
    "mock-wordy": BuiltIn(Kind.MOCK, "Favours long answers", Dials(3.0, 0.0, 3.0)),
    "keyword": BuiltIn(Kind.KEYWORD, "Counts words shared with the question"),
}


@dataclass(frozen=True)
class Block:
    """The JUDGE_<X>_* variables of one ready judge."""

    prefix: str
    model: str
    base_url: str
    key_env: str


def environment_blocks() -> dict[str, Block]:
    """By judge name. A block that is wholly empty, as in a copied example file, is not one."""
    given = {name: value.strip() for name, value in os.environ.items() if name.startswith("JUDGE_") and value.strip()}
    matches = (re.fullmatch(r"JUDGE_(\w+)_(?:NAME|MODEL|BASE_URL)", name) for name in given)
    blocks = {}
    for x in sorted({match[1] for match in matches if match}):
        prefix = f"JUDGE_{x}_"
        key_env = f"{prefix}API_KEY" if f"{prefix}API_KEY" in given else ""
        block = Block(prefix, given.get(f"{prefix}MODEL", ""), given.get(f"{prefix}BASE_URL", ""), key_env)
        blocks[given.get(f"{prefix}NAME", x.lower())] = block
    return blocks


def find_judge(project: Project, name: str) -> Judge:
    """The project's judge of this name. A ready judge gets its record the first time that it is asked for."""
    judge = project.judges.filter(name=name).first()
    if judge is None and name in BUILT_INS:
        built_in = BUILT_INS[name]
        options = asdict(built_in.dials) if built_in.dials else {}
        return save_judge(project=project, name=name, kind=built_in.kind, options=options).judge
    if (judge is None or judge.from_environment) and (block := environment_blocks().get(name)):
        return _follow_block(project, name, block)
    if judge is None:
        known = dict.fromkeys([*project.judges.values_list("name", flat=True), *environment_blocks(), *BUILT_INS])
        raise Refusal(f"There is no judge {name!r} in {project.slug}. Its judges are: {', '.join(known)}.")
    _follow_members(project, current_version(judge))
    return judge


def offered_built_ins(project: Project, *, asked: bool = False) -> list[str]:
    """Those that a page lists: all in the demo or on request, and elsewhere the ones that the project has used."""
    if asked or project.has_simulated_annotators():
        return list(BUILT_INS)
    used = set(project.judges.values_list("name", flat=True))
    return [name for name in BUILT_INS if name in used]


def is_editable(version: JudgeVersion) -> bool:
    """A model or a mock has settings, unless it is built in. An unsaved version stands for a judge yet to be made."""
    return version.kind in (Kind.MODEL, Kind.MOCK) and not (version.pk and version.judge.name in BUILT_INS)


def check_editable(version: JudgeVersion) -> None:
    if not is_editable(version):
        raise Refusal("This judge has no settings to edit. Make a new judge instead.")


def current_version(judge: Judge) -> JudgeVersion:
    return judge.versions.select_related("endpoint").latest("number")


def current_versions(project: Project) -> QuerySet[JudgeVersion]:
    """The newest version of each of a project's judges, in one query."""
    newest = project.judges.annotate(newest=Max("versions__pk")).values("newest")
    return JudgeVersion.objects.filter(pk__in=newest).select_related("judge", "endpoint").order_by("judge__name")


def save_judge(*, project: Project, name: str, **settings: Any) -> JudgeVersion:
    """Create a judge or give it a new version. `settings` are JudgeVersion's fields; the rest stay as they were.

    Saving what is there already makes no version, so it is safe to repeat.
    """
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise Refusal(f"A judge's name is 1 to {LONGEST_NAME} printable characters.")
    # A savepoint, so that a caller that holds the lock and catches a refusal is not left half a judge.
    with locked(project), transaction.atomic():
        judge, new = Judge.objects.get_or_create(project=project, name=name)
        previous = None if new else current_version(judge)
        before = {setting: getattr(previous, setting) for setting in SETTINGS} if previous else {}
        version = JudgeVersion(judge=judge, number=previous.number + 1 if previous else 1, **(before | settings))
        version.prompt, version.model = tidy_prompt(version.prompt), version.model.strip()
        _check_kind(version, previous)
        check_version(version, project.scale)
        if previous and all(getattr(version, setting) == value for setting, value in before.items()):
            return previous
        version.save()
        if previous and (version.model, version.endpoint) != (previous.model, previous.endpoint):
            Judge.objects.filter(pk=judge.pk).update(from_environment=False)
        if previous:
            _pass_to_joint_judges(project, previous, version)
    return version


def create_judge(*, project: Project, name: str, **settings: Any) -> JudgeVersion:
    """`save_judge` for a name that must be new, unless the judge is just what this call would make."""
    taken = Refusal(f"There is a judge named {name!r} already. Choose another name, or edit that judge.")
    if name.strip() in BUILT_INS:
        raise taken
    with locked(project), transaction.atomic():
        version = save_judge(project=project, name=name, **settings)
        if version.number > 1:
            raise taken  # Which rolls the new version back.
    return version


def describe(version: JudgeVersion) -> str:
    if version.judge.name in BUILT_INS:
        return BUILT_INS[version.judge.name].description
    if version.kind == Kind.MOCK:
        return "Skill {skill:g}, first slot {first:g}, length {length:g}".format(**asdict(Dials(**version.options)))
    if version.endpoint:
        return f"{version.model} at {version.endpoint.name}"
    return "Recorded verdicts" if version.kind == Kind.RECORDED else describe_joint(version)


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
            with_markers = Format.OWN if prompt and "reply_format" not in prompt else Format.MARKERS
            settings.setdefault("reply_format", with_markers if parser == Parser.MARKERS else Format.SCHEMA)
        return save_judge(project=project, name=name, kind=Kind.MODEL, endpoint=endpoint, **settings)


def version_warnings(version: JudgeVersion) -> list[str]:
    """What to tell whoever saves or opens a judge."""
    gaps = prompt_gaps(version, current_rubric(version.judge.project)) if version.prompt or version.member_ids else []
    return [*filter(None, [format_mismatch(version)]), *gaps]


def format_mismatch(version: JudgeVersion) -> str:
    """A warning when the judge is asked for one kind of reply and read for another."""
    asks_markers, reads_markers = version.reply_format == Format.MARKERS, version.parser == Parser.MARKERS
    if version.reply_format == Format.OWN or asks_markers == reads_markers:
        return ""
    asked, read = ("a marker", "JSON") if asks_markers else ("JSON", "markers")
    return f"The judge is asked for {asked}, but its parser looks for {read}. Change the reply format to match."


def tidy_prompt(prompt: str) -> str:
    """A browser and an editor end lines differently, which should make no new version and miss no cached reply."""
    return prompt.replace("\r\n", "\n").strip()


def read_marker_lines(lines: list[str], scale: Scale) -> dict[str, str]:
    """Read TEXT=LABEL lines. The text may hold equals signs itself."""
    markers: dict[str, str] = {}
    for line in lines:
        text, _, word = line.rpartition("=")
        label = scale.read(word)
        if not text.strip() or label is None:
            raise Refusal(f"A marker is TEXT=LABEL, with one of the labels {', '.join(scale.labels)}. Found {line!r}.")
        if markers.setdefault(text.strip(), label) != label:
            raise Refusal(f"The marker {text!r} is given two labels.")
    if len(markers) > MAX_MARKERS or any(len(text) > MAX_MARKER_LENGTH for text in markers):
        raise Refusal(f"Give at most {MAX_MARKERS} markers, each of at most {MAX_MARKER_LENGTH} characters.")
    return markers


def check_version(version: JudgeVersion, scale: Scale) -> None:
    if version.kind == Kind.MOCK:
        Dials(**version.options)
    if version.kind != Kind.MODEL:
        return
    if version.endpoint is None or not version.model:
        raise Refusal("A judge needs an endpoint and the id of a model.")
    check_template(version.prompt, scale)
    if "markers" in (version.parser, version.reply_format) and not version.markers:
        raise Refusal(f"Give the markers to look for, such as [[{scale.labels[0]}]]={scale.labels[0]}.")
    if version.per_criterion and (scale.is_pair or version.parser == Parser.MARKERS):
        raise Refusal("Verdicts on each criterion are for single answers, read by the strict or lenient parser.")
    if not 1 <= version.max_tokens <= MOST_TOKENS:
        raise Refusal(f"The token cap is 1 to {MOST_TOKENS:,}.")
    if version.temperature is not None and not 0 <= version.temperature <= 2:
        raise Refusal("The temperature lies between 0 and 2.")
    if not re.fullmatch(r"[a-z]{0,16}", version.reasoning_effort):
        raise Refusal("The reasoning effort is one word, such as low, medium or high.")
    prices = [p for p in (version.input_price, version.output_price, version.cached_input_price) if p is not None]
    if (prices and version.prices is None) or not all(0 <= price < math.inf for price in prices):
        raise Refusal("Give both the input and the output price, in dollars for a million tokens, or neither.")


def _check_kind(version: JudgeVersion, previous: JudgeVersion | None) -> None:
    name = version.judge.name
    if name in BUILT_INS and version.kind != BUILT_INS[name].kind:
        raise Refusal(f"{name!r} is a built-in judge. Choose another name.")
    if previous and version.kind != previous.kind:
        raise Refusal(f"{name!r} is a {previous.kind} judge already. Choose another name.")


def _pass_to_joint_judges(project: Project, old: JudgeVersion, new: JudgeVersion) -> None:
    """A panel or a cascade gets a new version when one of its members has."""
    for joint in current_versions(project).filter(kind__in=[Kind.PANEL, Kind.CASCADE]):
        if old.pk in joint.member_ids:
            members = [new if member == old else member for member in members_of(joint)]
            save_judge(project=project, name=joint.judge.name, options=joint_options(members))


def _follow_members(project: Project, version: JudgeVersion) -> None:
    """Members may follow JUDGE_ blocks, which change outside the site."""
    newest = [current_version(find_judge(project, member.judge.name)) for member in members_of(version)]
    if [member.pk for member in newest] != version.member_ids:
        save_judge(project=project, name=version.judge.name, options=joint_options(newest))


def _follow_block(project: Project, name: str, block: Block) -> Judge:
    for suffix, value in (("MODEL", block.model), ("BASE_URL", block.base_url)):
        if not value:
            raise Refusal(f"The judge {name!r} lacks {block.prefix}{suffix}. Set it in the environment or in .env.")
    with locked(project):
        endpoint = endpoint_at(base_url=block.base_url, key_env=block.key_env)
        judge = save_judge(project=project, name=name, kind=Kind.MODEL, endpoint=endpoint, model=block.model).judge
        judge.from_environment = True
        judge.save(update_fields=["from_environment"])
    return judge
