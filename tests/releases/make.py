"""Write a release's backup and sites to this folder. Once a release is out, its files never change.

With no arguments, this checkout fills a site and writes VERSION.backup. Then, or for an earlier release, the release's
own code restores that backup on each database, and the two sites are kept as they lie.
"""

import argparse
import gzip
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.processes import ROOT, Site
from tests.releases import RELEASES, SECRET_KEY
from tests.servers import NO_POSTGRESQL, postgresql_programs, running_postgresql


def new_site(folder, source):
    folder.mkdir()
    site = Site(folder)
    site.env = {name: value for name, value in site.env.items() if not name.startswith(("JUDGE_", "OPENAI_"))}
    site.env |= {"PYTHONPATH": str(source), "ADJUDICA_SECRET_KEY": SECRET_KEY, "ADJUDICA_BROKER_URL": ""}
    return site


def checked_out(commit, folder):
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def version_of(source):
    return tomllib.loads((source / "pyproject.toml").read_text())["project"]["version"]


def keep_backup(site, version):
    site.python("from tests.releases.filling import fill_site; fill_site()")
    site.run("backup", site.folder / "new.backup")
    (RELEASES / f"{version}.backup").write_bytes((site.folder / "new.backup").read_bytes())


def keep_sqlite_site(site, version):
    site.run("restore", RELEASES / f"{version}.backup")
    with tarfile.open(RELEASES / f"{version}-sqlite.tar.gz", "w:gz") as packed:
        packed.add(site.home / "adjudica.sqlite3", "adjudica.sqlite3")


def keep_postgresql_site(site, version):
    programs = postgresql_programs() or sys.exit(NO_POSTGRESQL)
    with running_postgresql(programs) as cluster:
        url = site.env["ADJUDICA_DATABASE_URL"] = cluster.new_database()
        site.run("restore", RELEASES / f"{version}.backup")
        command = [programs / "pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=200", url]
        lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines(keepends=True)
    # These two commands are psql's own, and the tests send the file straight to the server.
    statements = b"".join(line for line in lines if not line.startswith((b"\\restrict ", b"\\unrestrict ")))
    (RELEASES / f"{version}-postgresql.sql.gz").write_bytes(gzip.compress(statements, mtime=0))


def main():
    parser = argparse.ArgumentParser("python -m tests.releases.make", description=__doc__)
    parser.add_argument("commit", nargs="?", help="an earlier release, whose backup is here already")
    commit = parser.parse_args().commit
    with TemporaryDirectory() as name:
        scratch = Path(name)
        source = checked_out(commit, scratch / "source") if commit else ROOT
        version = version_of(source)
        if not commit:
            keep_backup(new_site(scratch / "filled", source), version)
        keep_sqlite_site(new_site(scratch / "sqlite", source), version)
        keep_postgresql_site(new_site(scratch / "postgresql", source), version)
    print(f"Wrote the files of {version} to {RELEASES}.")


if __name__ == "__main__":
    main()
