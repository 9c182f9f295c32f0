"""Tokens that send traces."""

import base64
from contextlib import suppress

from judging.models import TraceToken
from labeller.accounts.tokens import digest_of, new_secret
from labeller.errors import InvalidInput
from labeller.models import Project
from labeller.models.projects import DOOMED


def issue_trace_token(project: Project) -> str:
    if project.is_pair:
        raise InvalidInput(f"{project.name} holds pairs, and a trace is one conversation. Use another project.")
    token = f"adjt_{new_secret()}"
    TraceToken.objects.create(project=project, digest=digest_of(token), prefix=token[:11])
    return token


def project_of_token(token: str) -> Project | None:
    return Project.objects.filter(trace_tokens__digest=digest_of(token)).exclude(slug__startswith=DOOMED).first()


def token_in(authorization: str) -> str:
    """Langfuse's SDK sends its secret key as the password of Basic authentication."""
    scheme, _, given = authorization.strip().partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).decode().partition(":")[2]
    return given.strip()


def otlp_path(project: Project) -> str:
    return f"/api/v1/projects/{project.slug}/otlp"
