"""Opening a review round, reading its result, and cancelling it."""

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from judging.models import Review
from judging.results.audits import audit_of, reviews_of
from judging.review.errors_left import errors_left_after
from judging.review.rounds import ReviewPool, open_review, pool_of, what_was_drawn
from labeller.accounts.access import dimension_page
from labeller.gold import unresolved
from labeller.items.cancelling import cancel_review_round, is_untouched
from labeller.models import Case, Member, Role
from labeller.models.projects import Dimension
from labeller.views.refusals import form_errors
from metrics.sampling.samples import DEFAULT_AUDIT, MIN_AUDIT


class RoundForm(forms.Form):
    """It refuses a number that the round would exceed, so that whoever asks gets what they asked for."""

    disagreements = forms.IntegerField(label="Disagreements to review", required=False, min_value=0)
    audit = forms.IntegerField(label="Agreements to audit", min_value=0)

    def __init__(self, typed: QueryDict | None, pool: ReviewPool) -> None:
        super().__init__(typed, initial={"audit": min(max(DEFAULT_AUDIT, pool.fewest_agreements), pool.agreements)})
        self.pool = pool
        self.fields["disagreements"].help_text = (
            f"Leave it empty for all {pool.disagreements:,}. "
            f"A random sample of them takes at least {pool.fewest_disagreements:,}, which is one of each kind."
        )
        self.fields["audit"].help_text = (
            f"They are drawn at random and added to the disagreements, at least {pool.fewest_agreements:,} of them. "
            f"Under {MIN_AUDIT}, the audited kappa is rough; with 0 there is none."
        )

    def clean_disagreements(self) -> int | None:
        why = "one of each kind, such as each wrong verdict on each gold label"
        return self._at_least("disagreements", self.pool.fewest_disagreements, why)

    def clean_audit(self) -> int | None:
        return self._at_least("audit", self.pool.fewest_agreements, "a few agreements on each gold label")

    def _at_least(self, name: str, fewest: int, why: str) -> int | None:
        asked: int | None = self.cleaned_data[name]
        if asked and asked < fewest:
            raise forms.ValidationError(f"Ask for at least {fewest:,}: the audited kappa needs {why}.", code="too_few")
        return asked


@require_http_methods(["GET", "POST"])
@dimension_page(Role.ADJUDICATOR, switches=False)
def review_new(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    run = get_object_or_404(member.project.runs.select_related("version__judge"), pk=run_id).on(dimension)
    pool = pool_of(run)
    form = RoundForm(request.POST or None, pool)
    if form.is_valid():
        with form_errors(form):
            review = open_review(run=run, by=member.annotator, **form.cleaned_data)
            messages.info(request, what_was_drawn(review))
            return redirect("review-next", dimension.path)
    unfinished = reviews_of(run).filter(round__draws__case__state=Case.State.OPEN).exists()
    context = {"run": run, "pool": pool, "form": form, "unfinished": unfinished}
    context["unresolved"] = unresolved(dimension).count()
    return render(request, "review/new_round.html", context)


@require_GET
@dimension_page(Role.ADJUDICATOR, switches=False)
def review_round(request: HttpRequest, member: Member, dimension: Dimension, number: int) -> HttpResponse:
    reviews = Review.objects.select_related("round", "run__version__judge", "by")
    review = get_object_or_404(reviews, round__dimension=dimension, round__number=number)
    states = {state: Count("pk", filter=Q(case__state=state)) for state in Case.State.values}
    context = {"review": review, "audit": audit_of(review), "cases": review.round.draws.aggregate(**states)}
    context |= {"errors_left": errors_left_after(review), "untouched": is_untouched(review.round, member)}
    return render(request, "review/round.html", context)


@require_POST
@dimension_page(Role.ADJUDICATOR, switches=False)
def cancel_round(request: HttpRequest, member: Member, dimension: Dimension, number: int) -> HttpResponse:
    get_object_or_404(Review, round__dimension=dimension, round__number=number)
    cancel_review_round(member=member, dimension=dimension, number=number)
    messages.success(request, f"Review round {number} is cancelled.")
    return redirect("review", dimension.path)
