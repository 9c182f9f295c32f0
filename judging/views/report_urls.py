from django.urls import path

from judging.views import bars, reports

urlpatterns = [
    path("runs/<int:run_id>/", reports.report, name="report"),
    path("runs/<int:run_id>/invalid/", reports.invalid_replies, name="invalid-replies"),
    path("compare/", reports.compare, name="compare"),
    path("gate/", bars.gate, name="gate"),
]
