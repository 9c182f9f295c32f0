from django.urls import path

from judging.views import reports, scoring, thresholds

urlpatterns = [
    path("runs/<int:run_id>/", reports.report, name="report"),
    path("runs/<int:run_id>/invalid/", reports.invalid_replies, name="invalid-replies"),
    path("compare/", reports.compare, name="compare"),
    path("summary/", reports.summary, name="summary"),
    path("<int:judge_id>/score/", scoring.score, name="score"),
    path("gate/", thresholds.gate, name="gate"),
]
