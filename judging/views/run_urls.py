from django.urls import include, path

from judging.views import endpoints, ensembles, judges, opinions, probes, recorded, runs

in_a_project = [
    path("", judges.judges, name="judges"),
    path("new/", judges.edit_judge, name="judge-new"),
    path("import/", recorded.upload, name="import-verdicts"),
    path("use/", judges.use_judge, name="judge-use"),
    path("<int:judge_id>/", judges.judge, name="judge"),
    path("<int:judge_id>/edit/", judges.edit_judge, name="judge-edit"),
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
]

urlpatterns = [
    path("endpoints/", endpoints.endpoints, name="endpoints"),
    path("endpoints/new/", endpoints.edit_endpoint, name="endpoint-new"),
    path("endpoints/<int:endpoint_id>/", endpoints.edit_endpoint, name="endpoint"),
    path("endpoints/<int:endpoint_id>/delete/", endpoints.remove_endpoint, name="endpoint-delete"),
    path("p/<slug:slug>/judges/", include(in_a_project)),
]
