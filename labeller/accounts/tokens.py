"""API tokens. A token is shown once, and only its hash is kept."""

import hashlib
import secrets

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from labeller.accounts.users import require_active
from labeller.db.prepared import first, prepared
from labeller.models import ApiToken


def new_secret() -> str:
    return secrets.token_hex(32)


def digest_of(secret: str) -> str:
    """A fast hash is enough, since nobody can search 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(*, user: User, name: str = "") -> str:
    require_active(user)
    token = f"adj_{new_secret()}"
    ApiToken.objects.create(user=user, digest=digest_of(token), prefix=token[:10], name=name.strip())
    return token


@prepared
def _live(digest: str) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(digest=digest, revoked_at=None, user__is_active=True).select_related("user")


def user_of_token(token: str) -> User | None:
    """None for a token that is unknown or revoked, or whose account is deactivated."""
    found = first(_live(digest_of(token)))
    return found.user if found else None


def tokens_of(user: User) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(user=user, revoked_at=None).order_by("-pk")


def revoke_token(*, token: ApiToken) -> None:
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
