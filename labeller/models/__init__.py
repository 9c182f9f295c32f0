"""The records of people's work. Labels, skips, gold entries and rulings are only ever added.

The one exception is a label that only follows from a tag, or from a score in a connected tool. When that goes, the
label becomes a `WithdrawnLabel`.
"""

from labeller.models.accounts import ApiToken, Event, Identity, SignInLink
from labeller.models.attachments import Attachment, AttachmentHolder
from labeller.models.cases import Case, Comment, Draw, Ruling
from labeller.models.experiments import Experiment, ExperimentSample
from labeller.models.failure_modes import FailureMode, Tag
from labeller.models.gold import GoldEntry, GoldName, Source
from labeller.models.imports import Import, StagedItem, StagedVerdict
from labeller.models.items import CheckItem, Chosen, Content, Item, ItemOn, Items, ItemState
from labeller.models.jobs import Hold, Job
from labeller.models.labels import Assignment, Exercise, Exposure, Label, Queue, Skip, WithdrawnLabel
from labeller.models.projects import Annotator, Dimension, Member, Practice, Project, Role, Round, Rubric
from labeller.models.settlements import ChosenCorrection, GoldMarks
from labeller.models.text_index import TextPage, TextSegment

__all__ = [
    "Annotator",
    "ApiToken",
    "Assignment",
    "Attachment",
    "AttachmentHolder",
    "Case",
    "CheckItem",
    "Chosen",
    "ChosenCorrection",
    "Comment",
    "Content",
    "Dimension",
    "Draw",
    "Event",
    "Exercise",
    "Experiment",
    "ExperimentSample",
    "Exposure",
    "FailureMode",
    "GoldEntry",
    "GoldMarks",
    "GoldName",
    "Hold",
    "Identity",
    "Import",
    "Item",
    "ItemOn",
    "ItemState",
    "Items",
    "Job",
    "Label",
    "Member",
    "Practice",
    "Project",
    "Queue",
    "Role",
    "Round",
    "Rubric",
    "Ruling",
    "SignInLink",
    "Skip",
    "Source",
    "StagedItem",
    "StagedVerdict",
    "Tag",
    "TextPage",
    "TextSegment",
    "WithdrawnLabel",
]
