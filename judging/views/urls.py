"""The routes of the Judges tab, of endpoints and of notices."""

from django.urls import include, path

from judging.views import (
    connections,
    ensembles,
    opinions,
    probes,
    production,
    ranking,
    reports,
    runs,
    schedules,
    scoring,
    thresholds,
)
from judging.views.setup import endpoints, first_judge, judge_settings, judges, recorded
from judging.views.tuning import holdout, search, workbench

in_a_project = [
    path("", judges.judges, name="judges"),
    path("new/", judges.edit_judge, name="judge-new"),
    path("first/", first_judge.first_judge, name="first-judge"),
    path("import/", recorded.upload, name="import-verdicts"),
    path("use/", judges.use_judge, name="judge-use"),
    path("<int:judge_id>/", judges.judge, name="judge"),
    path("<int:judge_id>/edit/", judges.edit_judge, name="judge-edit"),
    path("<int:judge_id>/settings/", judge_settings.settings, name="judge-settings"),
    path("<int:judge_id>/export/", judge_settings.export, name="judge-export"),
    path("<int:judge_id>/trial/", runs.trial, name="judge-trial"),
    path("combine/", ensembles.combine, name="judge-combine"),
    path("<int:judge_id>/disputes/", ensembles.disputes, name="panel-disputes"),
    path("<int:judge_id>/probes/", probes.probes, name="probes"),
    path("runs/<int:run_id>/probe/", probes.probe, name="probe"),
    path("runs/<int:run_id>/second-opinion/", opinions.second_opinion, name="second-opinion"),
    path("runs/<int:run_id>/progress/", runs.run, name="run"),
    path("runs/<int:run_id>/kappa/", runs.run_kappa, name="run-kappa"),
    path("runs/<int:run_id>/stop/", runs.stop, name="run-stop"),
    path("runs/<int:run_id>/resume/", runs.resume, name="run-resume"),
    path("runs/<int:run_id>/reveal-trial/", runs.reveal_trial, name="trial-reveal"),
    path("runs/<int:run_id>/", reports.report, name="report"),
    path("runs/<int:run_id>/slices/", reports.slices, name="report-slices"),
    path("runs/<int:run_id>/invalid/", reports.invalid_replies, name="invalid-replies"),
    path("compare/", reports.compare, name="compare"),
    path("summary/", reports.summary, name="summary"),
    path("<int:judge_id>/score/", scoring.score, name="score"),
    path("production/", production.production, name="production"),
    path("production/<int:judge_id>/", production.production, name="schedule"),
    path("ranking/", ranking.ranking, name="ranking"),
    path("gate/", thresholds.gate, name="gate"),
    path("holdout/", holdout.holdout, name="holdout"),
    path("<int:judge_id>/workbench/", workbench.workbench, name="workbench"),
    path("<int:judge_id>/improve/", search.improve, name="judge-improve"),
    path("<int:judge_id>/versions/", workbench.versions, name="judge-versions"),
    path("<int:judge_id>/restore/", workbench.restore, name="judge-restore"),
    path("<int:judge_id>/examples/", workbench.examples, name="judge-examples"),
    path("<int:judge_id>/history/", schedules.history, name="judge-history"),
    path("<int:judge_id>/schedule/remove/", schedules.remove, name="schedule-remove"),
    path("<int:judge_id>/schedule/run/", schedules.run_now, name="schedule-run"),
    path("<int:judge_id>/schedule/baseline/", schedules.baseline, name="schedule-baseline"),
]

urlpatterns = [
    path("endpoints/", endpoints.endpoints, name="endpoints"),
    path("endpoints/new/", endpoints.edit_endpoint, name="endpoint-new"),
    path("endpoints/<int:endpoint_id>/", endpoints.edit_endpoint, name="endpoint"),
    path("endpoints/<int:endpoint_id>/delete/", endpoints.remove_endpoint, name="endpoint-delete"),
    path("p/<place:slug>/judges/", include(in_a_project)),
    path("p/<place:slug>/items/import/connection/", connections.connection, name="connection"),
    path("webhook/", schedules.webhook, name="webhook"),
    path("p/<place:slug>/notices/<int:notice_id>/dismiss/", schedules.dismiss, name="notice-dismiss"),
]
