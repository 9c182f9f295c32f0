from django.urls import path

from labeller.views import error_analysis, label

urlpatterns = [
    path("label/", label.label, name="label"),
    path("label/step/", label.label_step, name="label-step"),
    path("label/progress/", label.label_progress, name="label-progress"),
    path("review/error-analysis/", error_analysis.error_analysis, name="error-analysis"),
    path("review/error-analysis/relabel/", error_analysis.relabel_unclear, name="relabel-unclear"),
    path("review/rulings/", error_analysis.rulings, name="rulings"),
]
