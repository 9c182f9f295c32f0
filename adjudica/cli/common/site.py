"""What a command needs before it touches records.

Command modules import models inside their functions, so that `--help` neither starts Django nor makes a data folder.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec

from labeller.errors import InvalidInput

if TYPE_CHECKING:
    from judging.models import Judge

P = ParamSpec("P")


def on_site(command: Callable[P, None]) -> Callable[P, None]:
    """Open the site, creating and migrating it on first use, before the command runs."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        from django.db import InterfaceError, OperationalError

        from adjudica.runtime.startup import open_site

        try:
            open_site()
            command(*args, **kwargs)
        except (OperationalError, InterfaceError) as error:
            raise InvalidInput(f"The database failed: {' '.join(str(error).split())}") from error

    return run


def named_judge(project_name: str, name: str, *, to_change: bool = False) -> "Judge":
    from judging.judges.versions import find_judge, ready_version
    from labeller.projects.setup import find_project

    project = find_project(project_name)
    return ready_version(project, name).judge if to_change else find_judge(project, name)
