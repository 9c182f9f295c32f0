"""Links that let someone in: set-up, invitation, password reset and demo.

The functions that make one return its path. `absolute` puts the site's address in front. Where a person may use no
password, a link that would set one signs them in once instead.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from labeller.accounts import users
from labeller.accounts.tokens import digest_of, new_secret, revoke_tokens, tokens_of
from labeller.errors import InvalidInput
from labeller.models import Annotator, Event, Member, Project, Role, SignInLink
from labeller.projects.demo import STORY, is_demo_account, opens_only_the_demo
from labeller.projects.members import change_role, join
from labeller.projects.setup import ask_for_second_labels, awaits_second_person

Purpose = SignInLink.Purpose
LIFETIMES = {
    Purpose.SET_UP: timedelta(days=1),
    Purpose.INVITATION: timedelta(days=7),
    Purpose.RESET: timedelta(days=1),
    Purpose.DEMO: timedelta(days=7),
}
DEFAULT_ADDRESS = "http://127.0.0.1:8000"
SPENT = "This link has been used or has expired. Ask for a new one."


def remember_address(address: str) -> None:
    """Note where the server listens, for the commands that print links."""
    (settings.ADJUDICA_HOME / "address").write_text(address)


def absolute(path: str, request: HttpRequest | None = None) -> str:
    if settings.ADJUDICA_URL:
        return f"{settings.ADJUDICA_URL}{path}"
    if request:
        return request.build_absolute_uri(path)
    remembered = settings.ADJUDICA_HOME / "address"
    return (remembered.read_text() if remembered.exists() else DEFAULT_ADDRESS) + path


def _issue(purpose: Purpose, user: User | None, project: Project | None = None, by: User | None = None) -> str:
    secret = new_secret()
    SignInLink.objects.create(
        digest=digest_of(secret),
        purpose=purpose,
        user=user,
        project=project,
        issued_by=by,
        expires_at=timezone.now() + LIFETIMES[purpose],
    )
    # Loading every route of the site would double the time that `adjudica invite` takes.
    return reverse("link", "labeller.views.urls", args=[secret])


def set_up_link() -> str | None:
    """A link that makes the first site administrator, or None once there is one."""
    return None if users.has_administrator() else _issue(Purpose.SET_UP, None)


def demo_link(*, user: User) -> str:
    """A link that signs a user in without a password, as often as it is opened, until it expires."""
    return _issue(Purpose.DEMO, user)


def reset_link(*, user: User, by: User | None = None) -> str:
    """A link that sets a new password, in place of any earlier such link. The old password works until it is used."""
    users.require_active(user)
    with transaction.atomic():
        SignInLink.objects.filter(user=user, purpose=Purpose.RESET).delete()
        Event.objects.create(by=by.username if by else "", action="made a reset link", detail=user.username)
        return _issue(Purpose.RESET, user, by=by)


@dataclass(frozen=True)
class Invitation:
    member: Member
    path: str
    opens_account: bool

    @property
    def sets_password(self) -> bool:
        return self.opens_account and users.may_use_password(self.member.user)


def invite(
    *,
    project: Project,
    name: str,
    role: Role | None = None,
    by: User | None = None,
    someone_else: bool = False,
    share: float | None = None,
) -> Invitation:
    """Make someone a member, with a new account if they have none. With no role, a member keeps theirs.

    `by` is None on the command line. The link replaces any earlier one to this project. The second person in a project
    for one labels a `share` of the first one's items.
    """
    name = users.checked_name(name)
    with transaction.atomic():
        user = users.user_named(name)
        if user is None:
            user, _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
        users.require_active(user)
        member = project.members.filter(user=user).first()
        if member is None:
            second = awaits_second_person(project) and project.members.exists()
            member = join(project=project, user=user, role=role or Role.ANNOTATOR, someone_else=someone_else)
            if second:
                ask_for_second_labels(project, share)
        elif role:
            member = change_role(member=member, role=role)
        if not _may_hand_over(user, by):
            return Invitation(member, first_page(member), opens_account=False)
        SignInLink.objects.filter(user=user, project=project, purpose=Purpose.INVITATION).delete()
        return Invitation(member, _issue(Purpose.INVITATION, user, project, by), opens_account=True)


def _may_hand_over(user: User, by: User | None) -> bool:
    """Whoever makes an invitation can use it themselves, so it must open nothing that is not theirs already."""
    if users.can_sign_in(user):
        return False
    if by is None or by.is_superuser:
        return True
    if users.has_password(user):
        return False
    owned = Member.objects.filter(user=by, role=Role.OWNER).values("project")
    elsewhere = Annotator.objects.filter(user=user).exclude(project__in=owned)
    return not (user.is_superuser or user.last_login or tokens_of(user).exists() or elsewhere.exists())


def first_page(member: Member) -> str:
    return reverse("overview" if member.adjudicates else "label", args=[member.project.slug])


def _member_of(link: SignInLink) -> Member | None:
    return Member.objects.select_related("project").filter(user=link.user_id, project=link.project_id).first()


def destination(link: SignInLink) -> str:
    if link.purpose == Purpose.SET_UP and not Project.objects.exists():
        return reverse("new-project")
    if link.purpose == Purpose.DEMO and Member.objects.filter(user=link.user, project__slug=STORY).exists():
        return reverse("overview", args=[STORY])
    member = _member_of(link)
    return first_page(member) if member else reverse("projects")


def find_link(secret: str) -> SignInLink | None:
    return SignInLink.objects.select_related("user", "project", "issued_by").filter(digest=digest_of(secret)).first()


def works(link: SignInLink) -> bool:
    """Asked again when a link is used: since it was made, its account may have joined someone else's project."""
    if link.used_at or link.expires_at <= timezone.now():
        return False
    if link.user is None:
        return not users.has_administrator()
    if link.purpose == Purpose.INVITATION and not (_member_of(link) and _may_hand_over(link.user, link.issued_by)):
        return False
    return link.user.is_active and (link.purpose != Purpose.DEMO or opens_only_the_demo(link.user))


def choose_password(*, link: SignInLink, password: str) -> User:
    """Use up an invitation or a reset link, and every other link that could set this person's password.

    A reset ends their API tokens too: whoever had the old password could have made one.
    """
    hashed = make_password(password)
    with transaction.atomic():
        user = User.objects.select_for_update().get(pk=link.user_id or 0)
        use(link)
        if link.purpose == Purpose.RESET or is_demo_account(user):
            revoke_tokens(user)
        user.password = hashed
        user.save(update_fields=["password"])
        end_links(user)
        users.forget_failed_sign_ins(user)
    return user


def enter_once(*, link: SignInLink) -> User:
    """Use up an invitation or a reset link, and every other such link, for someone who may use no password."""
    with transaction.atomic():
        user = User.objects.select_for_update().get(pk=link.user_id or 0)
        use(link)
        end_links(user)
        Event.objects.create(by=user.username, action="signed in by a link")
    return user


def end_links(user: User) -> None:
    SignInLink.objects.filter(user=user, used_at=None).update(used_at=timezone.now())


def set_up(*, link: SignInLink, name: str, password: str) -> User:
    """Make the first administrator. It may be an account that `adjudica invite` made."""
    name = users.checked_name(name)
    user = users.user_named(name) or User(username=name)
    if user.pk and users.identity_of(user):
        raise InvalidInput(
            f"{user.username!r} uses single sign-on. Use that, or choose another name.", code="account_signs_on"
        )
    if users.has_password(user) and not user.check_password(password):
        raise InvalidInput(
            f"{user.username!r} has an account already. Give its password, or choose another name.",
            code="account_exists",
        )
    if user.pk and is_demo_account(user):
        raise InvalidInput(f"{user.username!r} is one of the demo's accounts. Choose another name.")
    user.set_password(password)
    make_first_administrator(link=link, user=user)
    return user


def make_first_administrator(*, link: SignInLink, user: User) -> None:
    user.is_superuser = user.is_active = True
    with transaction.atomic():
        # Each start prints a link of its own. Locking them all lets only one of them win.
        unused = SignInLink.objects.filter(purpose=Purpose.SET_UP, used_at=None)
        list(unused.select_for_update().order_by("pk"))
        use(link)
        unused.update(used_at=timezone.now())
        user.save()
        end_links(user)
        Event.objects.create(by=user.username, action="set up the site")


def use(link: SignInLink) -> None:
    """Call it in a transaction."""
    current = SignInLink.objects.select_for_update().filter(pk=link.pk).first()
    if current is None or not works(current):
        raise InvalidInput(SPENT, code="spent_link")
    current.used_at = timezone.now()
    current.save(update_fields=["used_at"])
