"""Every route, and the least person who may use it. A pair is for reading, then for writing."""

import re

from django.urls import get_resolver

# Each may do all that those before may. A member of another project is an outsider here.
PEOPLE = ANYONE, OUTSIDER, ANNOTATOR, ADJUDICATOR, OWNER, ADMINISTRATOR = range(6)
# Any project's owner may make another.
ANY_OWNER = "any owner"

SITE = {
    "": OUTSIDER,
    "health/": ANYONE,
    "sign-in/": ANYONE,
    "sign-out/": ANYONE,
    "link/{secret}/": ANYONE,
    "account/": OUTSIDER,
    "account/tokens/": OUTSIDER,
    "account/tokens/{pk}/revoke/": OUTSIDER,
    "new/": ANY_OWNER,
    "import/": ANY_OWNER,
    "import/{pk}/": OWNER,
    "people/": ADMINISTRATOR,
    "people/log/": ADMINISTRATOR,
    "people/{pk}/": ADMINISTRATOR,
    "people/{pk}/anonymise/": ADMINISTRATOR,
    "endpoints/": ADMINISTRATOR,
    "endpoints/new/": ADMINISTRATOR,
    "endpoints/{endpoint_id}/": ADMINISTRATOR,
    "endpoints/{endpoint_id}/delete/": ADMINISTRATOR,
}
PROJECT_PAGES = {
    "": ANNOTATOR,
    "label/": ANNOTATOR,
    "label/step/": ANNOTATOR,
    "label/progress/": ANNOTATOR,
    "set-labelling/": ADJUDICATOR,
    "items/": ADJUDICATOR,
    "items/reveal/": ADJUDICATOR,
    "items/relabel/": OWNER,
    "items/{pk}/": ADJUDICATOR,
    "items/{pk}/reveal/": ADJUDICATOR,
    "items/{pk}/redact/": OWNER,
    "items/import/": OWNER,
    "items/import/{pk}/": OWNER,
    "agreement/": ADJUDICATOR,
    "agreement/people/": ADJUDICATOR,
    "agreement/people/{pk}/set-aside/": OWNER,
    "agreement/people/{pk}/bring-back/": OWNER,
    "agreement/breakdown/": ADJUDICATOR,
    "judges/": ADJUDICATOR,
    "judges/new/": OWNER,
    "judges/import/": OWNER,
    "judges/use/": OWNER,
    "judges/{judge_id}/": (ADJUDICATOR, OWNER),
    "judges/{judge_id}/edit/": OWNER,
    "judges/{judge_id}/trial/": OWNER,
    "judges/runs/{run_id}/": ADJUDICATOR,
    "judges/runs/{run_id}/progress/": ADJUDICATOR,
    "judges/runs/{run_id}/kappa/": ADJUDICATOR,
    "judges/runs/{run_id}/invalid/": ADJUDICATOR,
    "judges/runs/{run_id}/stop/": OWNER,
    "judges/runs/{run_id}/resume/": OWNER,
    "judges/runs/{run_id}/reveal-trial/": ADJUDICATOR,
    "judges/compare/": ADJUDICATOR,
    "judges/gate/": (ADJUDICATOR, OWNER),
    "review/": ADJUDICATOR,
    "review/next/": ADJUDICATOR,
    "review/cases/{case_id}/": ADJUDICATOR,
    "review/new/{run_id}/": ADJUDICATOR,
    "review/rounds/{number}/": ADJUDICATOR,
    "review/triage/": ADJUDICATOR,
    "review/lessons/": ADJUDICATOR,
    "review/lessons/relabel/": OWNER,
    "review/rulings/": ADJUDICATOR,
    "gold/": ADJUDICATOR,
    "gold/name/": OWNER,
    "gold/difference/": ADJUDICATOR,
    "gold/export/": OWNER,
    "gold/export/download/": OWNER,
    "settings/": OWNER,
    "settings/rubric/": OWNER,
    "settings/members/": OWNER,
    "settings/members/{pk}/": OWNER,
    "settings/members/names/{pk}/": OWNER,
    "settings/copy/": OWNER,
    "settings/delete/": OWNER,
}
API = {
    "": ADMINISTRATOR + 1,
    "schema/": ANYONE,
    "docs/": ANYONE,
    "projects/": (OUTSIDER, ANY_OWNER),
    "assignments/{assignment}/label/": ANNOTATOR,
    "assignments/{assignment}/skip/": ANNOTATOR,
    "assignments/{assignment}/flag/": ANNOTATOR,
    "assignments/{assignment}/reveal/": ADJUDICATOR,
}
PROJECT_API = {
    "": (ANNOTATOR, OWNER),
    "rubric/": (ANNOTATOR, OWNER),
    "next/": ANNOTATOR,
    "members/": OWNER,
    "members/me/": ADJUDICATOR,
    "members/{member}/": OWNER,
    "items/": (ADJUDICATOR, OWNER),
    "items/{id}/": ADJUDICATOR,
    "reveals/": ADJUDICATOR,
    "labels/": ADJUDICATOR,
    "agreement/": ADJUDICATOR,
    "gold/": ADJUDICATOR,
    "gold/versions/": (ADJUDICATOR, OWNER),
    "endpoints/": OWNER,
    "judges/": (ADJUDICATOR, OWNER),
    "judges/{name}/": (ADJUDICATOR, OWNER),
    "verdicts/": OWNER,
    "estimate/": OWNER,
    "runs/": (ADJUDICATOR, OWNER),
    "runs/{run}/": ADJUDICATOR,
    "runs/{run}/cancel/": OWNER,
    "runs/{run}/resume/": OWNER,
    "runs/{run}/verdicts/": ADJUDICATOR,
    "report/": ADJUDICATOR,
    "compare/": ADJUDICATOR,
    "gate/": ADJUDICATOR,
    "bars/": (ADJUDICATOR, OWNER),
    "reviews/": ADJUDICATOR,
    "cases/": ADJUDICATOR,
    "cases/next/": ADJUDICATOR,
    "cases/{case}/reveal/": ADJUDICATOR,
    "cases/{case}/rulings/": ADJUDICATOR,
    "rulings/": ADJUDICATOR,
    "exports/{what}/": OWNER,
}
PREFIXES = {"": SITE, "p/{slug}/": PROJECT_PAGES, "api/v1/": API, "api/v1/projects/{slug}/": PROJECT_API}
ROUTES = {prefix + route: least for prefix, table in PREFIXES.items() for route, least in table.items()}


def served(patterns=None, prefix=""):
    """The routes that the site really has."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(pattern.pattern))
        yield from served(pattern.url_patterns, route) if hasattr(pattern, "url_patterns") else [route]
