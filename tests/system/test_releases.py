"""What a release stored opens whole today. Each file in tests/releases is a backup that its release wrote."""

import json

import pytest

from tests.processes import ROOT


def test_the_reviewed_demo_of_release_0_1_0(site):
    site.run("restore", ROOT / "tests" / "releases" / "0.1.0.backup")
    rows = {"items": 208, "labels": 380, "gold": 184, "verdicts": 784, "rulings": 39}
    assert {what: site.run("export", "coding-answers", what).stdout.count("\n") for what in rows} == rows
    report = json.loads(site.run("report", "coding-answers", "--judge", "mock-clean", "--json").stdout)
    figures = {"ceiling": 0.8478, "kappa": 0.7940, "kappa_original_gold": 0.7350, "kappa_audited": 0.7979}
    assert {name: report[name]["value"] for name in figures} == pytest.approx(figures, abs=1e-4)
