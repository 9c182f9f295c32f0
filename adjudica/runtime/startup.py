"""Bringing Django up in a command, with the database created and migrated."""

import atexit
import gc
import logging
import os
import sys
from functools import cache

import django
from django.conf import settings
from django.core.files import locks
from django.db import DatabaseError, connection, connections
from django.db.migrations.executor import MigrationExecutor

from adjudica.workflows.schema import create_tables
from adjudica.workflows.site_lock import share_site
from adjudica.workflows.upgrading import apply_migrations

log = logging.getLogger(__name__)


@cache
def open_site() -> None:
    # Imports, exports and reports make rows by the million, and at its usual pace the collector keeps rescanning them.
    gc.set_threshold(50_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "adjudica.settings")
    django.setup()
    atexit.register(_close_site)
    share_site()
    # Two commands may meet an empty folder at once.
    with (settings.ADJUDICA_HOME / "migrate.lock").open("w") as lock:
        locks.lock(lock, locks.LOCK_EX)
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if not executor.loader.applied_migrations:
                create_tables()
            elif connection.vendor == "sqlite":
                from adjudica.workflows.backup import keep_backup

                print(f"Upgrading the database. It is backed up in {keep_backup(before='upgrade')}.", file=sys.stderr)
            apply_migrations()
        _watch_for_changes()


def _watch_for_changes() -> None:
    """The triggers only spare work, so a site opens without them, such as for a role that does not own its tables."""
    from labeller.db.stamps import watch_tables

    try:
        watch_tables()
    except DatabaseError as error:
        log.warning("Pages are worked out on every opening, because the database's triggers cannot be made: %s", error)


def _close_site() -> None:
    """Python would end by collecting every class that it has loaded, which is up to a quarter of a command's time."""
    # Closing the last connection moves SQLite's log into the database's file.
    connections.close_all()
    gc.freeze()
