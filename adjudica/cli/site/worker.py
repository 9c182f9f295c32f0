"""The command that runs a worker."""

import signal
import sys
import time
from contextlib import suppress

import click

from adjudica.cli.common.site import on_site
from adjudica.cli.common.terminal import CRASHED, warn


@click.command()
@click.option("--threads", type=click.IntRange(1, 256), default=12, show_default=True, help="Tasks at once.")
@on_site
def worker(threads: int) -> None:
    """Run a Celery worker on the broker in ADJUDICA_BROKER_URL.

    With no broker set, it finds its work in the database.

    \b
    Example:
      ADJUDICA_BROKER_URL=redis://localhost:6379/0 adjudica worker
    """
    from adjudica.celery import broker_is_up
    from adjudica.runtime.worker import SWITCH_SECONDS, Worker

    if not broker_is_up():
        warn("The broker in ADJUDICA_BROKER_URL cannot be reached. The worker will keep trying.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(SWITCH_SECONDS)
    running = Worker(threads)
    with suppress(KeyboardInterrupt):
        running.start()
        warn("The worker is running (Ctrl-C stops it)")
        while running.is_alive():
            time.sleep(0.5)
        warn("The worker stopped by itself: see the errors above.")
        sys.exit(CRASHED)
    running.stop()
