"""Bringing Django up in a command, with the database created and migrated."""

import atexit
import gc
import os
import sys
from functools import cache

import django
from django.conf import settings
from django.core.files import locks
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor

from adjudica.workflows.schema import create_tables
from adjudica.workflows.site_lock import share_site
from adjudica.workflows.upgrading import apply_migrations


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
        from labeller.db.stamps import watch_tables

        watch_tables()


def _close_site() -> None:
    """Python would end by collecting every class that it has loaded, which is up to a quarter of a command's time."""
    # Closing the last connection moves SQLite's log into the database's file.
    connections.close_all()
    gc.freeze()
