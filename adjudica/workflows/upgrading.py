"""Applying the migrations that a database lacks.

After each operation Django builds the classes of the changed model and of all those linked to it. Here that is nearly
every model, and most of an upgrade's time. A test compares the tables that result with those of a new site.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.sql import emit_post_migrate_signal, emit_pre_migrate_signal
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState


class _SparingState(ProjectState):
    """Builds only the changed model again, unless the change is to a link or to a column that links may refer to."""

    _is_adding = False

    def add_model(self, *args: Any, **options: Any) -> None:
        with self._adding():
            super().add_model(*args, **options)

    def add_field(self, *args: Any, **options: Any) -> None:
        with self._adding():
            super().add_field(*args, **options)

    @contextmanager
    def _adding(self) -> Iterator[None]:
        self._is_adding = True
        try:
            yield
        finally:
            self._is_adding = False

    def reload_model(self, app_label: str, model_name: str, delay: bool = False) -> None:
        """Django sets `delay` for a change that other models cannot depend on."""
        if delay or self._is_adding:
            # With this set, Django builds every class afresh before a migration's own code runs.
            self.is_delayed = True
            changed = {(app_label, model_name)}
        else:
            # Django follows links from class to class, and a class that was spared may lack the newest.
            changed = self._find_reload_model(app_label, model_name) | set(self.models)  # type: ignore[attr-defined]
        self._reload(changed)  # type: ignore[attr-defined]


def apply_migrations() -> None:
    """Do what Django's `migrate` command does. Its two signals keep content types and permissions up to date."""
    from labeller.db.stamps import stop_watching, watch_tables

    executor = MigrationExecutor(connection)
    loader = executor.loader
    loader.check_consistent_history(connection)
    targets = loader.graph.leaf_nodes()
    plan = executor.migration_plan(targets)
    applied = [step for step in loader.applied_migrations if step in loader.graph.nodes]
    state = _SparingState(loader.project_state(applied).models, loader.unmigrated_apps)
    stop_watching()
    emit_pre_migrate_signal(0, False, connection.alias, apps=state.apps, plan=plan)
    executor.migrate(targets, plan=plan, state=state)
    state.clear_delayed_apps_cache()
    emit_post_migrate_signal(0, False, connection.alias, apps=state.apps, plan=plan)
    watch_tables()
