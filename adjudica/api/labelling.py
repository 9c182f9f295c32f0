"""The two queues, as an annotator's script sees them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.response import Response

from adjudica.api.fields import Number, Question, StrictSerializer, Text, Word, texts
from adjudica.api.operations import Resource, operation
from adjudica.api.protocol import JsonBody
from labeller.accounts.access import require
from labeller.db.locking import locked
from labeller.models import Queue, Role
from labeller.queues.labelling import assignment_of, give_label, member_holding, next_in, skip
from labeller.queues.shown import shown


class _Assignment(StrictSerializer):
    assignment = Text(help_text="The token to answer it by.")
    question = Question()
    context = Text()  # type: ignore[assignment]


class PairAssignment(_Assignment):
    first = Text()
    second = Text()


class SingleAssignment(_Assignment):
    answer = Text()


ASSIGNMENT = PolymorphicProxySerializer("Assignment", [PairAssignment, SingleAssignment], None)


@extend_schema_field(ASSIGNMENT)
class AssignmentField(serializers.JSONField):
    pass


class Following(StrictSerializer):
    next = AssignmentField(allow_null=True, help_text="From the same queue, or null when nothing is left.")


class WhichQueue(StrictSerializer):
    queue = serializers.ChoiceField(Queue.values, default=Queue.LABEL.value)


class Answer(StrictSerializer):
    value = Word(help_text="For a pair: first, second or tie. Otherwise one of the project's labels.")
    note = Text(required=False)
    failed_criteria = texts(required=False)
    seconds = Number(required=False, allow_null=True, help_text="By default, the time since it was handed out.")


class Pass(StrictSerializer):
    note = Text(required=False)


class Next(Resource):
    @operation("next_assignment", Role.ANNOTATOR, query=WhichQueue, response={200: ASSIGNMENT, 204: None})
    def post(self) -> Response:
        """Take the next item to label.

        It is the same one until it is answered, and 204 when nothing is left. With `queue=review` an adjudicator gets
        the next case that lacks its blind label.
        """
        if self.given["queue"] == Queue.REVIEW:
            require(self.member, Role.ADJUDICATOR)
        assignment = next_in(member=self.member, queue=self.given["queue"])
        return Response(shown(assignment, self.project.scale).as_json()) if assignment else Response(status=204)


class _Step(Resource):
    parser_classes = [JsonBody, FormParser, MultiPartParser]

    def step(self, token: str, answer: Callable[..., Any]) -> Response:
        """One transaction, so that saving and advancing cost one write to disk."""
        member = member_holding(self.user, token)
        with locked(member.project):
            assignment = assignment_of(member, token)
            answer(member=member, assignment=assignment, **self.given)
            following = next_in(member=member, queue=assignment.queue)
        return Response({"next": following and shown(following, member.project.scale).as_json()})


class GiveLabel(_Step):
    @operation("label", None, request=Answer, response=Following)
    def post(self, assignment: str) -> Response:
        """Label an assignment and take the next.

        The same label sent twice is stored once. A different one is stored as a change, which is refused once its
        round is finished. In review, a change counts until the reveal.
        """
        return self.step(assignment, partial(give_label, choice=self.given.pop("value")))


class Skip(_Step):
    @operation("skip", None, request=Pass, response=Following)
    def post(self, assignment: str) -> Response:
        """Skip an assignment and take the next.

        The item goes to someone else, or comes back at the end under a new token. The same skip sent twice counts once.
        """
        return self.step(assignment, partial(skip, token=assignment))


class Flag(_Step):
    @operation("flag", None, request=Pass, response=Following)
    def post(self, assignment: str) -> Response:
        """Flag an item that cannot be labelled, and take the next.

        It opens a case for an adjudicator.
        """
        return self.step(assignment, partial(skip, flag=True))
