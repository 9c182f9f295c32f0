from django.urls import path

from labeller.views import label, lessons

urlpatterns = [
    path("label/", label.label, name="label"),
    path("label/step/", label.label_step, name="label-step"),
    path("label/progress/", label.label_progress, name="label-progress"),
    path("review/lessons/", lessons.lessons, name="lessons"),
    path("review/lessons/relabel/", lessons.relabel_unclear, name="relabel-unclear"),
    path("review/rulings/", lessons.rulings, name="rulings"),
]
