"""What an assignment shows. Every page and route that hands out work builds it from this alone."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from labeller.db.prepared import prepared
from labeller.models import Assignment, Content, Project


@dataclass(frozen=True)
class Shown:
    token: str
    question: str
    turns: list[dict[str, str]] | None
    context: str
    answers: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        names = ("first", "second") if len(self.answers) == 2 else ("answer",)
        texts = {"assignment": self.token, "question": self.turns or self.question, "context": self.context}
        return texts | dict(zip(names, self.answers, strict=True))


@prepared
def _content_of(item_id: int) -> QuerySet[Content]:
    return Content.objects.filter(item=item_id)


def shown(assignment: Assignment, project: Project) -> Shown:
    content = _content_of(assignment.item_id)[0]
    answers = content.answers(project, assignment.order)
    return Shown(assignment.handed_token, content.question, content.turns, content.context, answers)
