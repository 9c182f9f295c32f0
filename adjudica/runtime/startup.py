"""Bringing Django up in a command, with the database created and migrated."""

import gc
import os
import sys

import django
from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from adjudica.workflows.schema import create_tables
from adjudica.workflows.site_lock import share_site


def open_site() -> None:
    # Imports, exports and reports make rows by the million, and at its usual pace the collector keeps rescanning them.
    gc.set_threshold(50_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "adjudica.settings")
    django.setup()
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
            call_command("migrate", verbosity=0, interactive=False)
