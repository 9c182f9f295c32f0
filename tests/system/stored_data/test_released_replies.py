"""Replies that a release stored have no address of their own, so an upgrade works it out from their cache keys."""

import gzip

import pytest

from tests.releases import RELEASES
from tests.system.stored_data.test_releases import EDITS_SINCE_THE_CASCADES_RUN

pytestmark = [pytest.mark.database, pytest.mark.slow]


def test_a_cascade_is_out_of_date_if_its_members_endpoint_was_moved_before_the_upgrade(site):
    stored = gzip.decompress((RELEASES / "0.1.0-cascade.backup").read_bytes())
    (backup := site.folder / "moved.backup").write_bytes(gzip.compress(stored.replace(b'/v1"', b'/other"')))
    site.run("restore", backup)
    assert site.python(EDITS_SINCE_THE_CASCADES_RUN) == "['the endpoint of its member taught']\n"
