"""A running server's pages follow what other processes write."""

import pytest

from benchmarks.stage import Person

pytestmark = [pytest.mark.slow, pytest.mark.database]

SIGN_IN = """
from labeller.models import Project
from tests.builders import client_of, make_member
print(client_of(make_member(Project.objects.get(), "owner", "owner")).cookies["sessionid"].value)
"""


def test_a_command_and_a_plain_sql_client_each_make_the_next_opening_fresh(site):
    def import_items(name, labels):
        rows = (f"{name}{n},Question {name}{n}?,Answer {name}{n},{pair}\n" for n, pair in enumerate(labels))
        (site.folder / "items.csv").write_text("id,question,answer,annotator1,annotator2\n" + "".join(rows))
        site.run("import", "answers", "items.csv", "--annotator", "annotator1", "--annotator", "annotator2")

    def agreement():
        return owner.get("/p/answers/agreement/?format=json").json()["agreement"]["value"]

    import_items("a", ["PASS,PASS", "FAIL,FAIL"] * 5)
    session = site.python(SIGN_IN).strip()
    owner = Person(site.serve().url, session, "")
    assert [agreement(), agreement()] == [1, 1]
    import_items("b", ["PASS,FAIL"] * 10)
    assert [agreement(), agreement()] == [0.5, 0.5]
    site.sql("UPDATE labeller_label SET value = 'PASS'")
    assert agreement() == 1
    # Only a remembered page could miss a change whose stamp was put back.
    site.sql("CREATE TABLE kept AS SELECT * FROM adjudica_stamp")
    site.sql("UPDATE labeller_label SET value = 'FAIL' WHERE id = (SELECT min(id) FROM labeller_label)")
    site.sql("DELETE FROM adjudica_stamp")
    site.sql("INSERT INTO adjudica_stamp SELECT * FROM kept")
    assert agreement() == 1
