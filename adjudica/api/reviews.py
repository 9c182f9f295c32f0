"""Review rounds."""

from rest_framework.response import Response

from adjudica.api.operations import Resource, operation
from adjudica.api.shapes import Count, Shape, Text
from judging.evaluations import newest_evaluation
from judging.judges import find_judge
from judging.reviews import open_review
from labeller.models import Role
from metrics.samples import DEFAULT_AUDIT


class NewRound(Shape):
    judge = Text()
    audit = Count(default=DEFAULT_AUDIT)


class ReviewRound(Shape):
    round = Count()
    run = Count()
    cases = Count()


class Reviews(Resource):
    @operation("open_review", Role.ADJUDICATOR, takes=NewRound, gives={201: ReviewRound})
    def post(self) -> Response:
        """Open a review round."""
        run = newest_evaluation(find_judge(self.project, self.given["judge"]))
        review = open_review(run=run, by=self.member.annotator, audit=self.given["audit"])
        return Response({"round": review.round.number, "run": run.pk, "cases": review.round.draws.count()}, status=201)
