from django.urls import path

from judging.views import holdout, workbench

urlpatterns = [
    path("holdout/", holdout.holdout, name="holdout"),
    path("<int:judge_id>/workbench/", workbench.workbench, name="workbench"),
    path("<int:judge_id>/versions/", workbench.versions, name="judge-versions"),
    path("<int:judge_id>/restore/", workbench.restore, name="judge-restore"),
    path("<int:judge_id>/examples/", workbench.examples, name="judge-examples"),
]
