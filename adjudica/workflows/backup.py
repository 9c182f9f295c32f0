"""A whole site in one file, which either database can restore.

The file is gzipped JSON Lines: a header, then for each table a line that names it and lines of rows, then END. Tables
are read and written as the migrations in the header describe them, not as today's models do. So a database can be
saved before it is migrated, and a later release can load the file and migrate it from there.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model
from django.utils import timezone

from adjudica.workflows.schema import create_tables
from adjudica.workflows.site_lock import site_alone
from adjudica.workflows.upgrading import apply_migrations
from adjudica.workflows.whole_file import whole_file
from judging.judges.endpoints import resealed
from judging.models import Endpoint
from labeller.db import bulk
from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.files.table import MEGABYTE
from labeller.models import Attachment, Project

FORMAT = 1
SIGNATURE = b'{"adjudica_backup": '
END = {"end": True}
ROWS_A_LINE = 200
# Sign-ins are signed with the site's secret key, which stays behind. The inbox holds raw traffic, for a while only.
# A worker builds the text index again.
LEFT_OUT = (
    "django_session",
    "judging_inbox",
    "judging_trace",
    "judging_span",
    "labeller_textsegment",
    "labeller_textpage",
)
RESEALING = ("judging", "0002_reseal_keys")

Step = tuple[str, str]
Tables = dict[str, type[Model]]


@dataclass(frozen=True)
class Restored:
    rows: int
    made_at: str
    replaced: Path | None


def write_backup(*, path: Path) -> int:
    """Save the site as of one moment, while it goes on working. Returns the number of rows."""
    count = 0
    with whole_file(path, 0o600) as file, gzip.GzipFile("", "wb", 1, file) as packed, _snapshot():

        def write(value: object) -> None:
            packed.write(json.dumps(value, default=_as_text).encode() + b"\n")

        steps = sorted(MigrationLoader(connection).applied_migrations)
        made_at = timezone.now().isoformat(timespec="seconds")
        header = {"adjudica_backup": FORMAT, "made_at": made_at, "migrations": steps}
        if RESEALING not in steps:
            # The release that made this database must be able to restore it, and expects a key. This one opens nothing.
            header["sealing_key"] = Fernet.generate_key().decode()
        write(header)
        for table, model in _tables(steps, "database").items():
            fields = _fields(model)
            write({"table": table, "columns": list(fields)})
            rows = model._base_manager.order_by("pk").values_list(*(field.attname for field in fields.values()))
            at_once = 1 if table == Attachment._meta.db_table else ROWS_A_LINE
            for batch in batches(rows.iterator(at_once), at_once):
                write(batch)
                count += len(batch)
        write(END)
    return count


def keep_backup(*, before: str) -> Path:
    """A backup in the data folder, ahead of a step that rewrites the database."""
    path = Path(settings.ADJUDICA_HOME, "backups", f"before-{before}-{timezone.now():%Y%m%d-%H%M%S-%f}.backup")
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_backup(path=path)
    return path


def kept_backups(before: str) -> list[Path]:
    return list(Path(settings.ADJUDICA_HOME, "backups").glob(f"before-{before}-*-*-*.backup"))


@site_alone()
def restore_backup(*, path: Path, replace: bool = False) -> Restored:
    """Make this site what the backup holds, in one transaction. With `replace`, what it held is backed up first."""
    header = _checked_header(path)
    try:
        steps = [(app, name) for app, name in header["migrations"]]
        tables = _tables(steps, "backup")
        in_use = any(model.objects.exists() for model in (User, Project, Endpoint))
        if in_use and not replace:
            raise InvalidInput(
                "This site is not empty. Restore into a new one, or add --replace to overwrite all of it."
            )
        replaced = keep_backup(before="restore") if in_use else None
        # SQLite changes a schema only with its foreign keys off, and cannot turn them off within a transaction.
        with gzip.open(path) as packed, connection.constraint_checks_disabled(), transaction.atomic():
            _rebuild(steps)
            packed.readline()
            with _keys_checked_afterwards():
                count = _load(map(json.loads, packed), tables, header.get("sealing_key", ""))
            for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
                bulk.execute(statement)
            apply_migrations()
            return Restored(count, header["made_at"], replaced)
    except (KeyError, TypeError, ValueError, ValidationError, DatabaseError) as error:
        raise InvalidInput(f"{path} could not be restored, and the site is as it was: {error!r}") from error


@contextmanager
def _snapshot() -> Iterator[None]:
    if bulk.is_postgresql():
        with transaction.atomic():
            bulk.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    # `atomic` would take the write lock. Under WAL a deferred transaction reads one moment, and holds nobody up.
    bulk.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        bulk.execute("ROLLBACK")


@contextmanager
def _keys_checked_afterwards() -> Iterator[None]:
    """Tables refer to each other in circles, so no order of loading satisfies every foreign key on the way."""
    if bulk.is_postgresql():
        bulk.execute("SET CONSTRAINTS ALL DEFERRED")
        yield
        # They stay immediate, since the migrations that follow cannot alter a table that has checks pending.
        bulk.execute("SET CONSTRAINTS ALL IMMEDIATE")
    else:
        yield
        connection.check_constraints()


def _tables(steps: Collection[Step], whose: str) -> Tables:
    """Every table that these migrations make, with its model as it then was."""
    loader = MigrationLoader(None, replace_migrations=False)
    if unknown := [step for step in steps if step not in loader.graph.nodes]:
        raise InvalidInput(
            f"The {whose} is from a later release: it has {'.'.join(unknown[0])}. Upgrade Adjudica first."
        )
    apps = loader.graph.make_state(list(steps), real_apps=loader.unmigrated_apps).apps
    models = (model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy)
    return {model._meta.db_table: model for model in models if model._meta.db_table not in LEFT_OUT}


def _fields(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {str(field.column): field for field in model._meta.local_concrete_fields if not field.generated}


def _as_text(value: object) -> str:
    """What JSON has no type for, as its field's `to_python` reads it."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _checked_header(path: Path) -> dict[str, Any]:
    """Read the file to its end, where gzip keeps a checksum, before anything is touched."""
    stranger = InvalidInput(f"{path} is not a backup of Adjudica. Make one with `adjudica backup`.")
    try:
        with path.open("rb") as file:
            if file.read(2) != b"\x1f\x8b":
                raise stranger
        with gzip.open(path) as packed:
            first = packed.readline(MEGABYTE)
            if not first.startswith(SIGNATURE):
                raise stranger
            while packed.read(MEGABYTE):
                pass
        header: dict[str, Any] = json.loads(first)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise InvalidInput(f"{path} is damaged or incomplete, so nothing was restored. Use another copy.") from error
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from error
    if header["adjudica_backup"] != FORMAT:
        raise InvalidInput("The backup is from a later release, with a newer format. Upgrade Adjudica first.")
    return header


def _rebuild(steps: Collection[Step]) -> None:
    """Drop our tables, and make them again as they were after these migrations."""
    tables = connection.introspection.django_table_names(only_existing=True, include_views=False)
    for table in (*tables, "django_migrations"):
        bulk.execute(f"DROP TABLE {connection.ops.quote_name(table)}{' CASCADE' if bulk.is_postgresql() else ''}")
    create_tables(steps)


def _load(lines: Iterator[Any], tables: Tables, old_key: str) -> int:
    waiting, count = dict(tables), 0
    line = next(lines, None)
    while isinstance(line, dict) and line != END:
        model = waiting.pop(line["table"])
        fields = _fields(model)
        columns = line["columns"]
        if set(columns) != set(fields):
            raise ValueError(f"the columns of {line['table']} are not those that its migrations make")
        storers = [_storer(fields[name], old_key) for name in columns]
        # A migration may have put rows there that the backup holds too.
        bulk.execute(f"DELETE FROM {connection.ops.quote_name(line['table'])}")
        while isinstance(line := next(lines, None), list):
            rows = [[store(value) for store, value in zip(storers, row, strict=True)] for row in line]
            bulk.insert(model, columns, rows)
            count += len(rows)
    if line != END or waiting:
        raise ValueError("it stops before its end")
    return count


def _storer(field: "Field[Any, Any]", old_key: str) -> Callable[[Any], Any]:
    """From a value in the file to the one in the database. `save` would stamp each row with today's date."""
    if field.column == "sealed_key" and old_key:
        return lambda value: resealed(value, old_key)
    # Found once here, since every use of the `connection` proxy looks up the thread's own.
    database = connections[DEFAULT_DB_ALIAS]
    is_json = field.get_internal_type() == "JSONField"

    def store(value: Any) -> Any:
        if value is None or (type(value) is int and not is_json):
            return value
        return field.get_db_prep_save(field.to_python(value), database)

    return store
