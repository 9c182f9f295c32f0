"""A project's stamp, which is another after every change to its rows.

Triggers write it in the transaction that makes the change, so it holds for any writer, and a rollback takes it back.
It is random rather than a count, so a rollback or a restore can never bring one stamp to two different states.

The triggers are derived from the models, and every table is watched unless it is in `UNWATCHED`. A row belongs to the
project that its foreign keys lead to. A row that leads to none, such as an endpoint's, changes every project's stamp.
Neither the triggers nor their table belong to a migration or a backup: `watch_tables` makes them when a site opens.
"""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Model

from labeller.db.bulk import is_postgresql
from labeller.models import Item, Project

TABLE = "adjudica_stamp"
WHOLE_SITE = 0
# Housekeeping, and what passes through in bulk. Whatever reads one of these is not remembered.
UNWATCHED = (
    "auth_user",
    "axes_accessattempt",
    "axes_accessattemptexpiration",
    "axes_accessfailurelog",
    "axes_accesslog",
    "django_session",
    "judging_batch",
    "judging_connection",
    "judging_destination",
    "judging_heartbeat",
    "judging_inbox",
    "judging_span",
    "judging_trace",
    "labeller_apitoken",
    "labeller_event",
    "labeller_hold",
    "labeller_identity",
    "labeller_signinlink",
    "labeller_stageditem",
    "labeller_stagedverdict",
    "labeller_textpage",
    "labeller_textsegment",
)
# A new row of these is in no project until an item refers to it, and that item changes the stamp.
REACHED_THROUGH_ITEMS = ("labeller_attachment", "labeller_content")

# A transaction takes a row that no other holds, or else adds one. So writers never wait for each other here, and a
# project has as many rows as it has had writers at once. The setting spares a bulk write all but its first stamp.
_POSTGRESQL_STAMPING = f"""
CREATE FUNCTION {TABLE}_renew(changed bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    UPDATE {TABLE} SET stamp = gen_random_uuid()
    WHERE id = (SELECT id FROM {TABLE} WHERE project = changed LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO {TABLE} VALUES (changed, gen_random_uuid());
    END IF;
    PERFORM set_config('adjudica.stamped', changed::text, true);
END $$"""


@dataclass(frozen=True)
class WatchedTable:
    """`path` leads from a row to its project's id: a table and its column at each step. It is empty if none does."""

    name: str
    path: Sequence[tuple[str, str]]

    @property
    def events(self) -> list[str]:
        return ["UPDATE", "DELETE"] if self.name in REACHED_THROUGH_ITEMS else ["INSERT", "UPDATE", "DELETE"]

    def link_of(self, row: str) -> str:
        return f'{row}."{self.path[0][1]}"' if self.path else str(WHOLE_SITE)

    def project_of(self, row: str) -> str:
        """It is null for an upload that has no project yet, and for a row whose parent went just before it."""
        sql = self.link_of(row)
        for table, column in self.path[1:]:
            sql = f'(SELECT "{column}" FROM {table} WHERE id = {sql})'
        return sql


def _path_to_project(start: type[Model]) -> list[tuple[str, str]]:
    """The shortest way by keys that are never null, or the row's own key to a project. Items are the last resort."""
    if start is Project:
        return [(Project._meta.db_table, "id")]
    waiting: deque[tuple[type[Model], list[tuple[str, str]]]] = deque([(start, [])])
    while waiting:
        model, path = waiting.popleft()
        keys: list[Any] = [field for field in model._meta.concrete_fields if field.is_relation]
        for key in sorted(keys, key=lambda key: key.related_model is Item):
            longer = [*path, (model._meta.db_table, key.column)]
            if key.related_model is Project:
                return longer
            if not key.null:
                waiting.append((key.related_model, longer))
    return []


def watched_tables() -> list[WatchedTable]:
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    return [
        WatchedTable(model._meta.db_table, _path_to_project(model))
        for model in sorted(models, key=lambda model: model._meta.db_table)
        if model._meta.db_table not in UNWATCHED
    ]


def _sqlite_statements(prefix: str) -> Iterator[str]:
    yield f"CREATE TABLE {TABLE} (project integer PRIMARY KEY, stamp integer NOT NULL)"
    yield f"INSERT INTO {TABLE} VALUES ({WHOLE_SITE}, random())"
    # With a row for each project from its start, one plain UPDATE does the rest.
    yield f"INSERT INTO {TABLE} SELECT id, random() FROM {Project._meta.db_table}"
    for table in watched_tables():
        old, new = (
            f"UPDATE {TABLE} SET stamp = random() WHERE project = {table.project_of(row)}" for row in ("OLD", "NEW")
        )
        moved = f"{table.link_of('OLD')} IS NOT {table.link_of('NEW')}"
        bodies = {"INSERT": new, "UPDATE": f"{new}; {old} AND {moved}", "DELETE": old}
        if table.name == Project._meta.db_table:
            bodies["INSERT"] = f"REPLACE INTO {TABLE} VALUES (NEW.id, random())"
            bodies["DELETE"] = f"DELETE FROM {TABLE} WHERE project = OLD.id"
        for event in table.events:
            name = f"{prefix}_{table.name}_{event}"
            yield f"CREATE TRIGGER {name} AFTER {event} ON {table.name} BEGIN {bodies[event]}; END"


def _postgresql_statements(prefix: str) -> Iterator[str]:
    yield f"CREATE TABLE {TABLE} (project bigint NOT NULL, stamp uuid NOT NULL, id bigserial PRIMARY KEY)"
    yield f"CREATE INDEX ON {TABLE} (project)"
    yield f"INSERT INTO {TABLE} VALUES ({WHOLE_SITE}, gen_random_uuid())"
    yield f"INSERT INTO {TABLE} SELECT id, gen_random_uuid() FROM {Project._meta.db_table}"
    yield _POSTGRESQL_STAMPING
    yield _postgresql_function("truncated", f"PERFORM {TABLE}_renew({WHOLE_SITE});")
    for table in watched_tables():
        old, new = (
            f"""changed := {table.project_of(row)};
            IF changed::text <> coalesce(current_setting('adjudica.stamped', true), '') THEN
                PERFORM {TABLE}_renew(changed);
            END IF;"""
            for row in ("OLD", "NEW")
        )
        moved = f"{table.link_of('OLD')} IS DISTINCT FROM {table.link_of('NEW')}"
        body = f"""IF TG_OP <> 'DELETE' THEN {new} END IF;
            IF TG_OP = 'DELETE' OR TG_OP = 'UPDATE' AND {moved} THEN {old} END IF;"""
        yield _postgresql_function(table.name, body)
        when = f"AFTER {' OR '.join(table.events)} ON {table.name} FOR EACH ROW"
        yield f"CREATE TRIGGER {prefix} {when} EXECUTE FUNCTION {TABLE}_{table.name}()"
        yield f"CREATE TRIGGER {prefix}_all AFTER TRUNCATE ON {table.name} EXECUTE FUNCTION {TABLE}_truncated()"


def _postgresql_function(name: str, body: str) -> str:
    return (
        f"CREATE FUNCTION {TABLE}_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ "
        f"DECLARE changed bigint; BEGIN {body} RETURN NULL; END $$"
    )


@cache
def _installation() -> tuple[str, list[str]]:
    """How the triggers' names begin, and the SQL that makes them. Other triggers would have other names."""
    statements = _postgresql_statements if is_postgresql() else _sqlite_statements
    prefix = f"{TABLE}_{hashlib.sha256(''.join(statements('')).encode()).hexdigest()[:12]}"
    return prefix, list(statements(prefix))


def _rows(sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def _triggers(prefix: str) -> list[str]:
    sql = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name LIKE %s"
    if is_postgresql():
        sql = "SELECT tgname FROM pg_trigger WHERE tgname LIKE %s AND tgenabled = 'O' AND pg_table_is_visible(tgrelid)"
    return [name for (name,) in _rows(sql, [f"{prefix}%"])]


def is_watching() -> bool:
    """Whether the database has every trigger that this code would make."""
    prefix, statements = _installation()
    return len(_triggers(prefix)) == sum(statement.startswith("CREATE TRIGGER") for statement in statements)


def watch_tables() -> None:
    """Make the triggers, unless they are all there. Every stamp is then new."""
    if is_watching():
        return
    with transaction.atomic():
        if is_postgresql():
            # Servers on several machines may start at once.
            _rows("SELECT pg_advisory_xact_lock(hashtext(%s))", [TABLE])
            if is_watching():
                return
        stop_watching()
        for statement in _installation()[1]:
            _rows(statement)


def stop_watching() -> None:
    """Drop the triggers of any release, which name tables and columns that a migration may change."""
    with transaction.atomic():
        if is_postgresql():
            functions = "SELECT oid::regprocedure FROM pg_proc WHERE proname LIKE %s AND pg_function_is_visible(oid)"
            for (function,) in _rows(functions, [f"{TABLE}%"]):
                _rows(f"DROP FUNCTION {function} CASCADE")
        else:
            for trigger in _triggers(TABLE):
                _rows(f"DROP TRIGGER {trigger}")
        _rows(f"DROP TABLE IF EXISTS {TABLE}")


def stamp_of(slug: str) -> str | None:
    """Read it before anything that it is to vouch for. It is None for no project, or if changes could go unseen."""
    # On PostgreSQL a transaction stamps only its first write, so it cannot tell its own later states apart.
    if (is_postgresql() and connection.in_atomic_block) or not is_watching():
        return None
    project = f"SELECT id FROM {Project._meta.db_table} WHERE slug = %s"
    stamps = f"SELECT project, stamp FROM {TABLE} WHERE project IN ({WHOLE_SITE}, ({project})) ORDER BY 1, 2"
    rows = _rows(stamps, [slug])
    return str(rows) if rows[-1][0] != WHOLE_SITE else None
