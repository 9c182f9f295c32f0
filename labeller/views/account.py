"""A person's own account: their password and API tokens."""

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from labeller.accounts import tokens
from labeller.accounts.access import user_of
from labeller.accounts.links import end_links
from labeller.accounts.users import has_password
from labeller.views.shown_once import Secret, show_once, take_secrets
from labeller.views.sign_in import PASSWORD_HELP


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100, required=False)
    automation = forms.BooleanField(
        label="For automation: it cannot label", required=False, help_text=tokens.AUTOMATION
    )


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = (PasswordChangeForm if has_password(user) else SetPasswordForm)(user, request.POST or None)
    form.fields["new_password1"].help_text = PASSWORD_HELP
    form.fields["new_password2"].label, form.fields["new_password2"].help_text = "The same password again", ""
    for field in form.fields.values():
        field.widget.attrs.pop("autofocus", None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        end_links(user)
        messages.success(request, "Your password is changed, and you are signed out everywhere else.")
        return redirect("account")
    context = {"form": form, "token_form": TokenForm(), "tokens": tokens.tokens_of(user)}
    return render(request, "accounts/account.html", context | {"secrets": take_secrets(request, "account")})


@require_POST
def new_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST)
    if form.is_valid():
        token = tokens.issue_token(user=user_of(request), **form.cleaned_data)
        show_once(request, "account", [Secret("Your new token", token, "Copy it now: it is not shown again.")])
    else:
        messages.error(request, "A token's name is plain text of 100 characters at most.")
    return redirect("account")


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    tokens.revoke_token(token=get_object_or_404(tokens.tokens_of(user_of(request)), pk=pk))
    messages.success(request, "The token is revoked.")
    return redirect("account")
