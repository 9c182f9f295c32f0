from django.urls import include, path

from judging.views import schedules

of_a_judge = [
    path("history/", schedules.history, name="judge-history"),
    path("schedule/remove/", schedules.remove, name="schedule-remove"),
    path("schedule/run/", schedules.run_now, name="schedule-run"),
    path("schedule/baseline/", schedules.baseline, name="schedule-baseline"),
]

urlpatterns = [
    path("webhook/", schedules.webhook, name="webhook"),
    path("p/<slug:slug>/judges/<int:judge_id>/", include(of_a_judge)),
    path("p/<slug:slug>/notices/<int:notice_id>/dismiss/", schedules.dismiss, name="notice-dismiss"),
]
