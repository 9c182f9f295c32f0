"""Review rounds."""

from typing import Any

from django.db.models import Count as CountOf
from django.db.models import Q, QuerySet
from django.http import Http404
from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.common.fields import IntegerField, StrictSerializer, Text, WholeNumber, for_project
from adjudica.api.common.operations import EACH, FIRST, Resource, operation
from adjudica.api.common.paging import Dated, page_of, plain_page
from adjudica.api.judging.runs import WhichRun, chosen_run
from judging.models import Review
from judging.report.schema import FigureSerializer
from judging.review.errors_left import errors_left_after
from judging.review.rounds import open_review
from labeller.models import Case, Role
from metrics.sampling.samples import DEFAULT_AUDIT


class NewRound(WhichRun):
    audit = WholeNumber(
        default=DEFAULT_AUDIT,
        help_text="How many agreements to add, drawn at random. Unless it is 0, each gold label gives 3 or more.",
    )
    disagreements = WholeNumber(
        required=False,
        allow_null=True,
        help_text="How many to draw. By default, all. Unless it is 0, each wrong verdict on each gold label gives one.",
    )


class ReviewRound(StrictSerializer):
    round = IntegerField(source="round.number")
    run = IntegerField(source="run_id")
    judge = Text(source="run.version.judge.name")
    gold_version = IntegerField()
    cases = IntegerField()
    agreements = IntegerField(help_text="How many of the cases are the audit. The rest are disagreements.")
    open = IntegerField()
    created_at = serializers.DateTimeField(source="round.created_at")
    dimension = Text(source="round.dimension.name", required=False)

    def to_representation(self, review: Review) -> dict[str, Any]:
        return for_project(super().to_representation(review), review.run.project)


class Reviews(Resource):
    def rounds(self) -> QuerySet[Review]:
        reviews = (
            Review.objects.filter(round__dimension__in=self.every_dimension)
            .select_related("round__dimension", "run__version__judge")
            .prefetch_related("run__project")
        )
        still_open = Q(round__draws__case__state=Case.State.OPEN)
        return reviews.annotate(
            cases=CountOf("round__draws"),
            agreements=CountOf("round__draws", filter=Q(round__draws__reason=Case.Reason.AUDIT)),
            open=CountOf("round__draws", filter=still_open),
        )

    @operation("list_reviews", Role.ADJUDICATOR, query=Dated, response=page_of(ReviewRound), dimension=EACH)
    def get(self) -> Response:
        """List the review rounds."""
        return plain_page(self, self.rounds(), ReviewRound, "round__created_at")

    @operation(
        "open_review",
        Role.ADJUDICATOR,
        request=NewRound,
        response={201: ReviewRound},
        dimension="the first that the run judged",
    )
    def post(self) -> Response:
        """Open a review round.

        It puts a judge's disagreements with gold, mixed with an audit of its agreements, into the review queue.
        """
        sizes = {"audit": self.given["audit"], "disagreements": self.given.get("disagreements")}
        review = open_review(run=chosen_run(self), by=self.member.annotator, **sizes)
        return Response(ReviewRound(self.rounds().get(pk=review.pk)).data, 201)


class ErrorsLeft(Resource):
    @operation("read_errors_left", Role.ADJUDICATOR, response=FigureSerializer, dimension=FIRST)
    def get(self, number: int) -> Response:
        """Estimate how many errors remain in the gold that a review round drew from.

        It is undefined while a case of the round is open.
        """
        review = Review.objects.filter(round__dimension=self.dimension, round__number=number).first()
        if review is None:
            raise Http404("This project has no such review round.")
        return Response(errors_left_after(review).as_dict())
