"""What a command needs before it touches records.

Command modules import models inside their functions, so that `--help` neither starts Django nor makes a data folder.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec

from labeller.errors import InvalidInput

if TYPE_CHECKING:
    from judging.models import Judge
    from labeller.models import Project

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


def on_project(command: Callable[..., None]) -> Callable[..., None]:
    """Open the site, and give the command the `project` that its `project_argument` names."""

    @functools.wraps(command)
    def run(*, project_name: str, **options: Any) -> None:
        from labeller.projects.setup import find_project

        command(project=find_project(project_name), **options)

    return on_site(run)


def only_reading(command: Callable[P, None]) -> Callable[P, None]:
    """For a command that waits for no other thread or process. Like a page, it then reads each thing once."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        from labeller.db.together import together

        with together():
            command(*args, **kwargs)

    return run


def named_judge(project: "Project", name: str, *, to_change: bool = False) -> "Judge":
    from judging.judges.versions import find_judge, ready_version

    return ready_version(project, name).judge if to_change else find_judge(project, name)
