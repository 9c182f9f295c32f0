"""The routes of accounts, the list of projects and a project's settings."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from labeller.views import account, projects, sign_in

urlpatterns = [
    path("", projects.projects, name="projects"),
    path("sign-in/", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("link/<str:secret>/", sign_in.open_link, name="link"),
    path("account/", account.account, name="account"),
    path("account/tokens/", account.new_token, name="new-token"),
    path("account/tokens/<int:pk>/revoke/", account.revoke_token, name="revoke-token"),
]
