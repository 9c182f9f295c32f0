"""A project's members: inviting them, and changing what they may do."""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from labeller.accounts import links
from labeller.accounts.access import project_page, user_of
from labeller.accounts.users import can_sign_in, identity_of, user_named
from labeller.agreement.differing import MIN_PEOPLE
from labeller.errors import InvalidInput
from labeller.models import Annotator, Member, Project, Role
from labeller.projects.limits import Limit, set_limit, unmatched
from labeller.projects.members import change_role, imported_as, remove_member, set_labelling
from labeller.projects.merging import merge_annotators, namesakes
from labeller.projects.setup import awaits_second_person, usual_share
from labeller.queues.checks import USUAL_SHARE
from labeller.text.names import is_anonymous
from labeller.text.wording import counted
from labeller.views.forms import ConfirmationForm, LimitField, ProseField
from labeller.views.redirects import back_or
from labeller.views.refusals import form_errors, page_errors
from labeller.views.shown_once import Secret, show_once, take_secrets

MAX_AT_ONCE = 200


class InviteForm(forms.Form):
    names = ProseField(rows=3, label="User names", help_text="One on each line. No email is sent.")
    role = forms.ChoiceField(
        choices=Role.choices,
        help_text="Annotators label. Adjudicators also see results and rule on cases. Owners also run the project.",
    )

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        if project.members.count() > 1:
            self.fields["only"] = LimitField()
        if awaits_second_person(project):
            self.fields["share"] = forms.IntegerField(
                label="Share of the items that they label too, in per cent",
                min_value=1,
                max_value=100,
                required=False,
                initial=round(100 * usual_share(project)),
                help_text="They label blind, which gives you a ceiling. Your gold stands unless they differ.",
            )

    def clean_names(self) -> list[str]:
        names = [name.strip() for name in self.cleaned_data["names"].splitlines() if name.strip()]
        if len(names) > MAX_AT_ONCE:
            raise forms.ValidationError(f"Invite {MAX_AT_ONCE} people at most at a time.")
        return names

    def ask_about_imported_labels(self, project: Project) -> dict[str, str]:
        """Add a question for each name that imported labels carry. Gives those names, by their fields."""
        names_by_field = {}
        if self.is_valid():
            for name in self.cleaned_data["names"]:
                if imported := imported_as(project, name):
                    names_by_field[field := f"imported-{imported.pk}"] = name
                    labels = counted(imported.labels.count(), "label")
                    self.fields[field] = forms.ChoiceField(
                        label=f"Did {name} give the {labels} imported as {imported.name}?",
                        choices=[("yes", "Yes: those labels become theirs"), ("no", "No: this is someone else")],
                        widget=forms.RadioSelect,
                        error_messages={"required": "Say which, and their link is made."},
                    )
        self.full_clean()
        return names_by_field


class MergeForm(ConfirmationForm):
    into = forms.TypedChoiceField(label="The same person as", coerce=int)
    field_order = ["into"]

    def __init__(self, data: Any, annotator: Annotator) -> None:
        super().__init__(data, "merge")
        candidates = annotator.project.annotators.filter(simulated=annotator.simulated).exclude(pk=annotator.pk)
        self.fields["into"].choices = [("", "Choose"), *candidates.values_list("pk", "name")]  # type: ignore[attr-defined]
        if namesake := namesakes(annotator.project).get(annotator.pk):
            self.initial["into"] = namesake.pk


def _link_to_copy(request: HttpRequest, invitation: links.Invitation) -> Secret:
    user = invitation.member.user
    if invitation.opens_account:
        days = links.LIFETIMES[links.Purpose.INVITATION].days
        effect = "lets them choose a password" if invitation.sets_password else "signs them in"
        note = f"Send it to them alone: it {effect}. It works once, for {days} days."
    elif identity := identity_of(user):
        note = f"This account signs on as {identity.known_as}. If that is someone else, remove it."
    elif can_sign_in(user):
        note = "This account exists already, so the link leads through sign-in. If it is someone else's, remove it."
    else:
        note = "This account is in use but has no password. The site's administrator can send a reset link."
    return Secret(f"Link for {user.username}", links.absolute(invitation.path, request), note)


def _invite_all(
    request: HttpRequest,
    project: Project,
    names: list[str],
    role: Role,
    strangers: Collection[str] = (),
    share: float | None = None,
    limit: Limit | None = None,
) -> None:
    """Invite all these people, or none if one is refused.

    Someone who is a member already keeps their role. `strangers` take over no imported labels.
    """
    invitations = {}
    with transaction.atomic():
        for name in names:
            is_member = project.members.filter(user=user_named(name)).exists()
            invitation = links.invite(
                project=project,
                name=name,
                role=None if is_member else role,
                by=user_of(request),
                someone_else=name in strangers,
                share=share,
            )
            invitations[invitation.member.pk] = invitation
    if limit:
        for invitation in invitations.values():
            set_limit(member=invitation.member, limit=limit)
            if warning := unmatched(invitation.member):
                messages.warning(request, warning)
    to_copy = [_link_to_copy(request, invitation) for invitation in invitations.values()]
    show_once(request, f"members:{project.pk}", to_copy)


def invite_from(request: HttpRequest, project: Project, form: InviteForm, names_by_field: dict[str, str]) -> None:
    """Invite the people of a valid form. `names_by_field` is what `ask_about_imported_labels` gave."""
    cleaned = form.cleaned_data
    strangers = [name for field, name in names_by_field.items() if cleaned[field] == "no"]
    share = cleaned["share"] / 100 if cleaned.get("share") else None
    _invite_all(request, project, cleaned["names"], Role(cleaned["role"]), strangers, share, cleaned.get("only"))


def links_to_copy(request: HttpRequest, project: Project) -> dict[str, Any]:
    """The context of `settings/links_to_copy.html`. It holds the links that were just made, this once."""
    return {
        "local_only": urlsplit(links.absolute("/", request)).hostname in ("localhost", "127.0.0.1", "::1"),
        "secrets": take_secrets(request, f"members:{project.pk}"),
    }


@never_cache
@project_page(Role.OWNER)
def members(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    form = InviteForm(request.POST or None, project)
    names_by_field = form.ask_about_imported_labels(project)
    if form.is_valid():
        with form_errors(form, "names"):
            invite_from(request, project, form, names_by_field)
            return redirect("members", project.slug)
    listed = project.members.select_related("user").annotate(given=Count("annotator__labels")).order_by("pk")
    non_members = project.annotators.filter(member=None).annotate(given=Count("labels")).filter(given__gt=0)
    alike = namesakes(project)
    context = {
        "form": form,
        "members": listed,
        "roles": Role.choices,
        "offers_checks": len(listed) >= MIN_PEOPLE and not project.check_share,
        "usual_share": round(100 * USUAL_SHARE),
        "others": [(annotator, alike.get(annotator.pk), is_anonymous(annotator.name)) for annotator in non_members],
    }
    return render(request, "settings/members.html", context | links_to_copy(request, project))


@project_page(Role.OWNER)
def change_member(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    """Change or remove a member. A removal is first confirmed on a page of its own."""
    project = member.project
    colleague = get_object_or_404(project.members, pk=pk)
    if request.method != "POST":
        stopping = colleague.trace_tokens.filter(stopped_at=None)
        return render(request, "settings/remove_member.html", {"other": colleague, "stopping": stopping})
    name = colleague.user.username
    action = request.POST.get("action")
    role = request.POST.get("role", "")
    with page_errors(request):
        if action == "link":
            _invite_all(request, project, [name], Role(colleague.role))
        elif action == "role" and role in Role.values:
            change_role(member=colleague, role=Role(role))
            messages.success(request, f"{name} is now an {role}.")
        elif action == "remove":
            remove_member(member=colleague, by=member.user.username)
            messages.success(request, f"{name} is no longer a member of {project.name}. Their labels stay.")
        else:
            raise InvalidInput("Choose a new link, a role or removal.")
    if project.members.filter(pk=member.pk, role=Role.OWNER).exists():
        return redirect("members", project.slug)
    return redirect("projects")


@project_page(Role.OWNER)
def merge_name(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    annotator = get_object_or_404(member.project.annotators, pk=pk, member=None)
    form = MergeForm(request.POST or None, annotator)
    if form.is_valid():
        into = member.project.annotators.get(pk=form.cleaned_data["into"])
        merge_annotators(annotator=annotator, into=into, by=user_of(request).username)
        messages.success(request, f"The work of {annotator.name} is now that of {into.name}.")
        return redirect("members", member.project.slug)
    return render(request, "settings/merge_name.html", {"form": form, "annotator": annotator})


@require_POST
@project_page(Role.ADJUDICATOR)
def switch_labelling(request: HttpRequest, member: Member) -> HttpResponse:
    """Takes `labels` as a tick box sends it, and `next`."""
    set_labelling(member=member, labels=request.POST.get("labels", "").lower() in ("on", "true", "yes", "1"))
    return back_or(request, links.first_page(member))
