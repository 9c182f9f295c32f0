"""The demo's accounts. Their links sign in again and again, so they may open nothing but the demo's projects."""

from django.contrib.auth.hashers import is_password_usable
from django.contrib.auth.models import User

from labeller.models import Member, Role

ACCOUNTS = {Role.OWNER: "demo-owner", Role.ANNOTATOR: "demo-annotator"}
# The main project tells a story, in which these two mock judges play a part.
STORY, FIRST_JUDGE, TRUSTED_JUDGE = "support-replies", "mock-quick", "mock-policy"
# The other projects, and what each shows.
FEATURES = {
    "coding-answers": "pairs of answers",
    "reply-ratings": "several qualities at once",
    "booking-agent": "an agent's traces with marks",
    "chart-questions": "pictures with checklists",
}
PROJECTS = (STORY, *FEATURES)
DEMO_ONLY = (
    "The demo's accounts open the demo's projects alone. For your own data, use the administrator's link that was "
    "printed when the server started."
)


def is_demo_account(user: User) -> bool:
    """One that has been given a password is an ordinary account."""
    return user.username in ACCOUNTS.values() and not is_password_usable(user.password)


def opens_only_the_demo(user: User) -> bool:
    elsewhere = Member.objects.filter(user=user).exclude(project__slug__in=PROJECTS)
    return is_demo_account(user) and not user.is_superuser and not elsewhere.exists()
