"""The short way to a site's first judge: its model and that model's server, in one form."""

import os
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from judging.judges.endpoints import PRESETS, checked_base_url, free_name, preset_named, save_endpoint
from judging.judges.ready import environment_blocks
from judging.judges.versions import MAX_NAME_LENGTH, create_judge
from judging.models import Endpoint, JudgeVersion
from judging.views.setup.forms import EndpointForm
from labeller.accounts.access import dimension_page
from labeller.db.locking import locked
from labeller.models import Member, Project, Role
from labeller.models.projects import Dimension
from labeller.views.refusals import form_errors


class FirstJudgeForm(forms.Form):
    model = forms.CharField(help_text="Its id, as the vendor spells it.", widget=forms.TextInput({"autofocus": True}))
    base_url = forms.CharField(
        label="Address of its server",
        help_text="Type a vendor's name to be offered its address. Any server that speaks the OpenAI chat API will do.",
        widget=forms.TextInput({"list": "vendors", "autocomplete": "off"}),
    )
    key = forms.CharField(
        label="API key",
        required=False,
        widget=EndpointForm.base_fields["key"].widget,
        help_text=EndpointForm.base_fields["key"].help_text,
    )

    def save(self, project: Project) -> JudgeVersion:
        """Save the endpoint and the judge, or neither. The judge is named after its model."""
        model = self.cleaned_data["model"]
        with locked(project):
            endpoint = save_endpoint(endpoint=Endpoint(), **self._endpoint_settings())
            name = model.rpartition("/")[2][:MAX_NAME_LENGTH]
            return create_judge(project=project, name=name, kind="model", model=model, endpoint=endpoint)

    def _endpoint_settings(self) -> dict[str, Any]:
        """Without a pasted key, a vendor's own address gets that vendor's usual variable, if it is set."""
        base_url, key, usual = checked_base_url(self.cleaned_data["base_url"]), self.cleaned_data["key"], Endpoint()
        variable = dict(map(preset_named, PRESETS)).get(base_url, "")
        return {
            "name": free_name(urlsplit(base_url).netloc[:90]),
            "base_url": base_url,
            "key": key or None,
            "key_env": variable if os.environ.get(variable) and not key else "",
            "concurrency": usual.concurrency,
            "timeout": usual.timeout,
        }


def needs_first_judge(member: Member) -> bool:
    """Whether the site has no model to call yet, and this member may give it one."""
    if not member.user.is_superuser or environment_blocks():
        return False
    return not Endpoint.objects.exists() and not member.project.judges.exists()


@dimension_page(Role.OWNER, switches=False)
@sensitive_post_parameters("key")
def first_judge(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    if not member.user.is_superuser:
        raise PermissionDenied("Only a site administrator gives a new address.")
    form = FirstJudgeForm(request.POST or None)
    if form.is_valid():
        with form_errors(form):
            return redirect("judge", dimension.path, form.save(member.project).judge_id)
    vendors = [(name, preset_named(name)[0]) for name in PRESETS]
    return render(request, "judging/first_judge.html", {"form": form, "vendors": vendors})
