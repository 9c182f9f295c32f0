"""A team's first steps in one form: the rubric, and the people who will label by it."""

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from labeller.accounts.access import project_page
from labeller.db.locking import locked
from labeller.models import Member, Project, Role
from labeller.projects.ready_made import is_ready_made
from labeller.projects.rubrics import current_rubric
from labeller.views.members import InviteForm, invite_from, links_to_copy
from labeller.views.refusals import form_errors
from labeller.views.rubric import RubricForm, save_rubric


class StartForms:
    """`rubric` is None where the rubric is written already, or where this short form could not hold it."""

    def __init__(self, typed: QueryDict | None, project: Project) -> None:
        self.project, self.current = project, current_rubric(project.dimension)
        self.invitation, self.rubric = InviteForm(typed, project), None
        self.invitation.fields["role"].widget = forms.HiddenInput()
        self.invitation.initial["role"] = Role.ANNOTATOR
        asked = is_ready_made(self.current) and not project.has_dimensions and not project.dimension.checklist
        if asked if typed is None else "instruction" in typed:
            self.rubric = RubricForm(typed, initial=vars(self.current))
            self.rubric.fields["reference"].widget = forms.HiddenInput()
            self.rubric.fields["guidelines"].widget.attrs["rows"] = 4

    def save(self, request: HttpRequest) -> bool:
        """Save both or neither, and give whether it did. If not, the forms say why."""
        names_by_field = self.invitation.ask_about_imported_labels(self.project)
        if not self.invitation.is_valid() or (self.rubric and not self.rubric.is_valid()):
            return False
        with form_errors(self.invitation), locked(self.project):
            if self.rubric:
                save_rubric(self.project.dimension, self.rubric, self.current.criteria)
            invite_from(request, self.project, self.invitation, names_by_field)
        return not self.invitation.errors


@never_cache
@project_page(Role.OWNER)
def start(request: HttpRequest, member: Member) -> HttpResponse:
    first_steps = StartForms(request.POST or None, member.project)
    if request.POST and first_steps.save(request):
        return redirect("start", member.project.slug)
    return render(request, "projects/start.html", {"start": first_steps, **links_to_copy(request, member.project)})
