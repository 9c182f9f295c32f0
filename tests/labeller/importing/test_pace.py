from django.db import connection

from labeller.importing.imports import import_file
from labeller.importing.mapping.options import Options
from labeller.queues.assignment import next_item
from tests.builders import make_item, make_member, make_project


def test_on_sqlite_an_import_takes_smaller_batches_while_someone_labels(db, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("question,answer\n" + "".join(f"Question {number},Yes\n" for number in range(300)))

    def batches(name):
        seen = []
        outcome = import_file(path=path, project_name=name, options=Options(), progress=lambda n, _: seen.append(n))
        assert outcome.added == 300
        return seen

    assert batches("alone") == [300]
    project = make_project()
    make_item(project)
    next_item(member=make_member(project, "annotator-1"))
    assert batches("in company") == ([112, 224, 300] if connection.vendor == "sqlite" else [300])
