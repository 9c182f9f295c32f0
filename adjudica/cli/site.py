"""What a command needs before it touches records.

Command modules import models inside their functions, so that `--help` neither starts Django nor makes a data folder.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec

P = ParamSpec("P")


def on_site(command: Callable[P, None]) -> Callable[P, None]:
    """Open the site, creating and migrating it on first use, before the command runs."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        from adjudica.startup import open_site

        open_site()
        command(*args, **kwargs)

    return run
