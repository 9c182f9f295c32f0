"""The routes of the Agreement tab."""

from django.urls import path

from labeller.views import agreement

urlpatterns = [
    path("", agreement.agreement, name="agreement"),
    path("people/", agreement.people, name="agreement-people"),
    path("people/<int:pk>/set-aside/", agreement.set_aside, {"aside": True}, name="set-aside"),
    path("people/<int:pk>/bring-back/", agreement.set_aside, {"aside": False}, name="bring-back"),
    path("breakdown/", agreement.breakdown, name="agreement-breakdown"),
    path("cancel-round/", agreement.cancel_round, name="cancel-relabelling"),
]
