import re

from labeller.models import Annotator
from tests.builders import client_of, make_item, make_member, make_project
from tests.judged import built_in, run_judge


def labelled_project():
    project = make_project()
    for number in range(12):
        value = "AB"[number % 2]
        labels = {"annotator-1": value, "<b>second</b>": value if number else "B"}
        make_item(project, question="SECRET?", answers=("SECRET a", "SECRET b"), key=f"SECRET-{number}", labels=labels)
    Annotator.objects.filter(name="annotator-1").update(simulated=True)
    return project


def test_the_file_tells_the_findings_and_holds_no_item_link_or_script(cli, tmp_path):
    run_judge(built_in(labelled_project(), "mock-clean"))
    cli("summary", "answers", "--output", tmp_path / "answers.html")
    page = (tmp_path / "answers.html").read_text()
    for finding in ("Who labelled", "The labels of annotator-1 are simulated", "Gold version 11", "mock-clean v1"):
        assert finding in page
    assert re.search(r"Ceiling \(kappa\), on the whole project</td><td[^>]*>0.83<", page)
    assert re.search(r"annotators differ</td><td[^>]*>1<", page)
    assert "&lt;b&gt;second" in page
    assert not re.findall(r"SECRET|<script|<link|<a |<form|href=|src=|url\(|@import|https?:|/p/answers", page)


def test_it_is_downloaded_from_the_report_pages_by_those_who_may_read_them(db):
    project = labelled_project()
    run, reader = run_judge(built_in(project, "keyword")), client_of(make_member(project, "reader", "adjudicator"))
    url = "/p/answers/judges/summary/"
    assert url in reader.get("/p/answers/judges/compare/").text
    assert url in reader.get(f"/p/answers/judges/runs/{run.pk}/").text
    download = reader.get(url, {"gold_version": "4"})
    assert download["Content-Disposition"] == 'attachment; filename="answers.html"'
    assert "Gold version 4" in download.text
    assert reader.get(url, {"gold_version": "absent"}).status_code == 400
    assert client_of(make_member(project, "annotator-3")).get(url).status_code == 403


def test_a_project_without_labels_or_judges_says_so(cli):
    make_project()
    page = cli("summary", "answers").stdout
    assert "No judge has been run yet" in page
    assert "Nobody has labelled" in page
