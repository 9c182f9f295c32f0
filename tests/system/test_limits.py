"""What one visitor, one file of settings or one odd terminal can and cannot do to a real process."""

import http.client
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.processes import wait_for
from tests.servers import free_port

pytestmark = [pytest.mark.sqlite, pytest.mark.slow]
MEGABYTE = 1 << 20
SIGN_IN = """
from labeller.accounts.tokens import issue_token
from tests.builders import *
owner = make_member(make_project(), "owner", "owner")
print(client_of(owner).cookies["sessionid"].value, issue_token(user=owner.user))
"""


def first_line(port, length, header="Accept: */*"):
    """What the server says to the headers alone of a request that declares this much."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        head = f"POST /import/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\nExpect: 100-continue"
        connection.sendall(f"{head}\r\n{header}\r\n\r\n".encode())
        return connection.recv(12).decode()[-3:]


def test_a_served_site_takes_200_browsers_refuses_strangers_uploads_and_cannot_be_restored_over(site):
    session, token = site.python(SIGN_IN).split()
    site.run("backup", "site.backup")
    port = urlsplit(site.serve().url).port

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2000), hard))
    with ExitStack() as held:
        for _ in range(200 * 6):
            held.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
        one_more = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        one_more.request("GET", "/sign-in/")
        assert one_more.getresponse().status == 200
        one_more.close()

    for header in ("Accept: */*", "Cookie: sessionid=" + "x" * 32, "Authorization: Bearer guess"):
        assert [first_line(port, size, header) for size in (1000, 3 * MEGABYTE, 500 << 30)] == ["100", "413", "413"]
    for header in (f"Cookie: sessionid={session}", f"Authorization: Bearer {token}"):
        assert [first_line(port, size, header) for size in (1000 * MEGABYTE, 500 << 30)] == ["100", "413"]

    assert "Stop it, then restore" in site.run("restore", "site.backup", "--replace", code=2).stderr
    site.stop()
    site.run("restore", "site.backup", "--replace")


def test_a_file_of_settings_is_read_as_people_write_it(site):
    lines = "FIRST_KEY=one\r\nSPACED_KEY = two\r\nNOTED_KEY=th#ree$ # from the dashboard\r\nsk-pasted-alone oops\r\n"
    (site.folder / ".env").write_text(lines, encoding="utf-8-sig")
    script = "import os, adjudica.settings; print(*(os.environ[n + '_KEY'] for n in ('FIRST', 'SPACED', 'NOTED')))"
    done = subprocess.run([sys.executable, "-c", script], env=site.env, cwd=site.folder, capture_output=True, text=True)
    assert done.stdout == "one two th#ree$\n"
    assert "sk-pasted" not in done.stderr
    (site.folder / ".env").write_text(lines, encoding="utf-16")
    assert "not UTF-8" in site.run("token", "owner", code=2).stderr


def test_output_works_in_a_legacy_code_page_and_no_crash_looks_like_a_failed_gate(site):
    script = """
import click, sys
from adjudica.cli import main
from adjudica.cli.common import terminal
commands = {"write": lambda: terminal.say("−0.10 判"), "crash": lambda: 1 / 0}
main.get_command = lambda context, name: click.Command(name, callback=commands[name])
main(sys.argv[1:])
"""

    def run(name, **streams):
        env = site.env | {"PYTHONIOENCODING": "cp1252", "PYTHONUNBUFFERED": ""}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.run([sys.executable, "-c", script, name], env=env, **streams)

    assert run("write").stdout.decode() == "−0.10 判\n"
    crashed = run("crash")
    assert (crashed.returncode, b"ZeroDivisionError" in crashed.stderr) == (5, True)
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        refused = run("write", stdout=full)
    assert refused.returncode == 2
    assert b"No space left" in refused.stderr


def test_a_broker_over_tls_must_show_a_certificate_that_is_trusted_and_its_own(site, redis_server):
    key, certificate, port = site.folder / "key.pem", site.folder / "certificate.pem", free_port()
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*new, *names], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    command = [redis_server.program, "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls]
    site.processes.append(subprocess.Popen(command, cwd=site.folder, stdout=subprocess.DEVNULL))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def is_up(url):
        script = "from adjudica.celery import broker_is_up; print(broker_is_up())"
        env = site.env | {"ADJUDICA_BROKER_URL": url}
        return subprocess.check_output([sys.executable, "-c", script], env=env, cwd=site.folder) == b"True\n"

    wait_for(listening, "Redis")
    assert not is_up(f"rediss://localhost:{port}/0")
    assert is_up(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
    assert not is_up(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
