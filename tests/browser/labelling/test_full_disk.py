"""Labelling on a real server whose disk fills up."""

import errno
import resource
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SET_UP = """
from tests.builders import *
project = make_project()
make_item(project), make_item(project)
print(client_of(make_member(project, "annotator-1")).session.session_key)
"""


@pytest.fixture
def no_room(site):
    """The data folder on a small disk of its own. Without the right to mount one, the server's files may not grow."""

    @contextmanager
    def filled(server):
        with pytest.raises(OSError, match=rf"Errno {errno.ENOSPC}"):
            (site.home / "ballast").write_bytes(bytes(16 << 20))
        yield
        (site.home / "ballast").unlink()

    @contextmanager
    def limited(server):
        usual = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        yield
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, usual)

    if not hasattr(resource, "prlimit"):
        pytest.skip("Filling a disk for a test needs Linux")
    kept = shutil.copytree(site.home, site.folder / "kept")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", site.home], capture_output=True).returncode:
        yield limited
        return
    try:
        shutil.copytree(kept, site.home, dirs_exist_ok=True)
        yield filled
    finally:
        site.stop()
        subprocess.run(["umount", site.home], check=True)


@pytest.mark.sqlite
def test_on_a_full_disk_the_label_is_kept_in_the_browser_and_is_saved_once_there_is_room(site, no_room, new_page):
    session_key = site.python(SET_UP).strip()
    server = site.serve()
    page = new_page(base_url=server.url)
    page.context.add_cookies([{"name": "sessionid", "value": session_key, "url": server.url}])
    page.goto("/p/answers/label/")
    expect(page.locator("#rubric")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#rubric")).to_be_hidden()
    question = page.locator(".question .rendered")

    with no_room(server):
        page.keyboard.press("t")
        expect(page.locator("#trouble")).to_contain_text("Not saved yet. The server could not do it.")
        expect(page.locator("#saving")).to_have_text("✕ Not saved")
        assert site.sql("SELECT value FROM labeller_label") == []

    expect(page.locator("#saving")).to_have_text("✓ Saved")
    expect(question).to_have_text("Question 1?")
    assert site.sql("SELECT value FROM labeller_label") == [("tie",)]
    assert site.value("PRAGMA integrity_check") == "ok"
