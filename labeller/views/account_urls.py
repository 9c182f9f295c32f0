"""The routes of accounts, the list of projects and a project's settings."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from labeller.views import account, members, people, projects, rubric, settings, sign_in

urlpatterns = [
    path("", projects.projects, name="projects"),
    path("sign-in/", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("link/<str:secret>/", sign_in.open_link, name="link"),
    path("account/", account.account, name="account"),
    path("account/tokens/", account.new_token, name="new-token"),
    path("account/tokens/<int:pk>/revoke/", account.revoke_token, name="revoke-token"),
    path("people/", people.people, name="people"),
    path("people/log/", people.log, name="log"),
    path("people/<int:pk>/", people.change_person, name="change-person"),
    path("new/", projects.new_project, name="new-project"),
    path("p/<slug:slug>/set-labelling/", members.switch_labelling, name="set-labelling"),
    path("p/<slug:slug>/settings/", settings.general, name="settings"),
    path("p/<slug:slug>/settings/rubric/", rubric.rubric, name="rubric"),
    path("p/<slug:slug>/settings/members/", members.members, name="members"),
    path("p/<slug:slug>/settings/members/<int:pk>/", members.change_member, name="change-member"),
    path("p/<slug:slug>/settings/members/names/<int:pk>/merge/", members.merge_name, name="merge-name"),
]
