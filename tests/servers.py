"""Throw-away servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.processes import wait_for

NO_POSTGRESQL = "PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql: install the server"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgresql_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Cluster:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=adjudica", "--encoding=UTF8", "--locale=C")

    def _run(self, program, *args):
        command = [self.programs / program, "-D", self.folder / "data", *args]
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "--wait", "--log", self.folder / "log", "--options", options, "start")

    def stop(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "--wait", "--mode=immediate", "stop")

    def url(self, database="postgres"):
        return f"postgresql://adjudica@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"site_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def running_postgresql(programs):
    # Not under pytest's folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="adjudica-postgresql-") as folder:
        cluster = Cluster(programs, Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(scope="session")
def postgresql():
    """A cluster of its own: `site.env["ADJUDICA_DATABASE_URL"] = postgresql.new_database()`."""
    programs = postgresql_programs()
    if programs is None:
        pytest.skip(NO_POSTGRESQL)
    with running_postgresql(programs) as cluster:
        yield cluster


@pytest.fixture
def redis_url(tmp_path):
    """A Redis of its own: `site.env["ADJUDICA_BROKER_URL"] = redis_url`."""
    program, port, log = shutil.which("redis-server"), free_port(), tmp_path / "redis.log"
    if program is None:
        pytest.skip("redis-server is not on PATH: install it")
    with log.open("w") as output:
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        process = subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output)
    try:
        wait_for(lambda: "Ready to accept" in log.read_text(), "Redis")
        yield f"redis://127.0.0.1:{port}/0"
    finally:
        process.kill()
        process.wait()
