"""Who may open what. An outsider cannot tell a project that exists from one that does not."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import register_converter
from django.urls.converters import StringConverter

from labeller.accounts.users import identity_of
from labeller.db.prepared import first, prepared
from labeller.db.remembering import remembered_page
from labeller.db.stamps import stamp_of
from labeller.models import Member, Project, Role
from labeller.models.projects import DOOMED, Dimension
from labeller.projects.demo import DEMO_ONLY, is_demo_account
from labeller.projects.dimensions import dimension_named
from labeller.projects.members import join

P = ParamSpec("P")
View = Callable[..., HttpResponseBase]


def user_of(request: HttpRequest) -> User:
    """The signed-in user: the middleware has turned everyone else away."""
    return cast(User, request.user)


def projects_of(user: User) -> QuerySet[Project]:
    if user.is_superuser:
        return Project.objects.exclude(slug__startswith=DOOMED)
    return Project.objects.filter(members__user=user)


def may_create_projects(user: User) -> bool:
    owns_one = Member.objects.filter(user=user, role=Role.OWNER)
    return user.is_superuser or (not is_demo_account(user) and owns_one.exists())


def require_creator(user: User) -> None:
    if is_demo_account(user):
        raise PermissionDenied(DEMO_ONLY)
    if not may_create_projects(user):
        raise PermissionDenied("Projects are made by the site's administrators, and by people who own one already.")


@prepared
def _membership(user_id: int, slug: str) -> QuerySet[Member]:
    return Member.objects.select_related("project", "annotator").filter(user=user_id, project__slug=slug)


def member_of(user: User, slug: str, role: Role) -> Member:
    """A site administrator becomes an owner of any project that they open without being a member."""
    member = first(_membership(user.pk, slug))
    if member is None:
        project = projects_of(user).filter(slug=slug).first()
        if project is None:
            raise Http404("There is no such project, or you are not one of its members.")
        # Nobody here chose a name that came from a provider, so it claims no imported labels.
        member = join(project=project, user=user, role=Role.OWNER, someone_else=identity_of(user) is not None)
    require(member, role)
    return member


def require(member: Member, role: Role) -> None:
    if not member.holds(role):
        raise PermissionDenied(f"This is for the project's {role}s.")


class PlaceConverter(StringConverter):
    """A project's slug, or `Dimension.path`. Being in the path, a page's dimension survives its forms and links."""

    regex = r"[-a-zA-Z0-9_]+(?:/d/[0-9]{1,18})?"


register_converter(PlaceConverter, "place")


def _enter(request: HttpRequest, place: str, role: Role) -> Member:
    slug, _, number = place.partition("/d/")
    member = member_of(user_of(request), slug, role)
    project = member.project

    def dimension() -> Dimension:
        named_dimension = dimension_named(project, request.GET.get("dimension", ""))
        return project.dimension_with(int(number)) if number else named_dimension or project.dimension

    if number and all(dimension.pk != int(number) for dimension in project.every_dimension):
        raise Http404("This project has no such page.")
    # Not looked up until it is needed, since a save reads the dimensions under the lock.
    vars(request).update(member=member, dimension=functools.cache(dimension))
    return member


def project_page(role: Role) -> Callable[[Callable[Concatenate[HttpRequest, Member, P], HttpResponseBase]], View]:
    """Guard a view whose URL has a `slug`. It gets the member instead, and its templates `member` and `project`."""

    def guard(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            return view(request, _enter(request, slug, role), **kwargs)

        return guarded

    return guard


def dimension_page(
    role: Role, *, switches: bool = True, remembered: bool = False
) -> Callable[[Callable[Concatenate[HttpRequest, Member, Dimension, P], HttpResponseBase]], View]:
    """The same for a view that also gets the dimension. If it `switches`, its page offers the others.

    A `remembered` page is shown again without its view until the project changes. See `labeller.db.remembering`.
    """

    def guard(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            stamp = stamp_of(slug.partition("/")[0]) if remembered else None
            member = _enter(request, slug, role)
            dimension = vars(request)["dimension"]()
            vars(request)["switches"] = switches
            if stamp:
                # The page is kept under this copy of the user, and no stamp covers another.
                member.user = user_of(request)
                # A page may link to the user's other projects.
                stamp += str(sorted(projects_of(member.user).values_list("slug", flat=True)))
                return remembered_page(request, stamp, lambda: view(request, member, dimension, **kwargs))
            return view(request, member, dimension, **kwargs)

        return guarded

    return guard


def administrator_page(view: View) -> View:
    @functools.wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not user_of(request).is_superuser:
            raise PermissionDenied("This is for the site's administrators.")
        return view(request, **kwargs)

    return guarded
