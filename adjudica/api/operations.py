"""One declaration for each operation, from which come both its checks and its place in the schema."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from adjudica.api.fields import Problem, Shape
from labeller.accounts.access import member_of, user_of
from labeller.models import Member, Project, Role

Handler = Callable[..., HttpResponseBase]
PROBLEMS = OpenApiResponse(
    Problem, "400 refused, 401 no valid token, 403 not for your role, 404 no such thing, 413 too large, 415 not JSON."
)


class Resource(APIView):
    """A URL. Its operations find the caller's membership in `member`, and their checked input in `given`."""

    member: Member
    given: dict[str, Any]

    @property
    def project(self) -> Project:
        return self.member.project

    @property
    def user(self) -> User:
        return user_of(self.request)


def operation(
    name: str,
    role: Role | None,
    *,
    takes: type[Shape] | None = None,
    query: type[Shape] | None = None,
    gives: Any,
    parameters: tuple[Any, ...] = (),
) -> Callable[[Handler], Handler]:
    """Declare a method of a `Resource`. It needs `role` in the URL's project, and its docstring documents it.

    `gives` is the reply's shape, or a shape for each status.
    """

    def declare(method: Handler) -> Handler:
        @functools.wraps(method)
        def handle(view: Resource, request: Request, **path: Any) -> HttpResponseBase:
            if role:
                view.member = member_of(view.user, path.pop("slug"), role)
            view.given = _checked(query, request.query_params)
            if takes:
                view.given |= _checked(takes, request.data)
            return method(view, **path)

        summary, _, more = inspect.cleandoc(method.__doc__ or "").partition("\n\n")
        least_role = f"For the project's {role}s{'' if role == Role.OWNER else ' and above'}." if role else ""
        return extend_schema(
            operation_id=name,
            summary=summary.rstrip("."),
            description=f"{more}\n\n{least_role}".strip() or summary,
            tags=[method.__module__.rpartition(".")[2]],
            parameters=[*([query] if query else []), *parameters],
            request=takes,
            responses={**(gives if isinstance(gives, Mapping) else {200: gives}), "4XX": PROBLEMS},
        )(handle)

    return declare


def _checked(shape: type[Shape] | None, data: Any) -> dict[str, Any]:
    if shape is None:
        return {}
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
