from django.urls import path

from adjudica.pages import overview, review, rounds, triage

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("review/", review.review, name="review"),
    path("review/next/", review.review_next, name="review-next"),
    path("review/cases/<int:case_id>/", review.case, name="case"),
    path("review/new/<int:run_id>/", rounds.review_new, name="review-new"),
    path("review/rounds/<int:number>/", rounds.review_round, name="review-round"),
    path("review/rounds/<int:number>/cancel/", rounds.cancel_round, name="cancel-review-round"),
    path("review/triage/", triage.triage, name="triage"),
]
