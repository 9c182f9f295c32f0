"""The figures that scikit-learn and statsmodels give on public labels, reached through the commands."""

import json

import pytest

PANDALM = (
    "--map id=idx --map question=instruction --map context=input --map answer_a=response1 --map answer_b=response2 "
    "--annotator annotator1 --annotator annotator2 --annotator annotator3 --value 1=A --value 2=B --value 0=tie"
)
MARKERS = ("--marker", "Output (a)=A", "--marker", "Output (b)=B")


def to_four_places(*expected):
    return pytest.approx(list(expected), abs=0.000051)


def values(figures, *keys):
    return [figures[key]["value"] for key in keys]


def report_of(cli, project, judge, *more):
    return json.loads(cli("report", project, "--judge", judge, "--json", *more).stdout)


def test_pandalm_gives_its_kappas_and_ceiling_gaps(cli, reference_data):
    folder = reference_data / "pandalm"
    cli("import", "pandalm", folder / "testset-v1.json", *PANDALM.split())
    for judge, name, column in (("gpt-3.5", "gpt-3.5-turbo", "gpt"), ("pandalm-7b", "pandalm-7b", "pandalm")):
        options = f"--map id=idx --map verdict={column}_result --value 1=A --value 2=B --value 0=tie".split()
        cli("import-verdicts", "pandalm", folder / f"{name}-testset-v1.json", "--judge", judge, *options)

    gpt = report_of(cli, "pandalm", "gpt-3.5")
    assert values(gpt, "agreement", "kappa", "kappa_parsed", "ceiling", "ceiling_gap") == to_four_places(
        0.6977, 0.4755, 0.4929, 0.8642, -0.4029
    )
    assert [sum(row) for row in gpt["matrix"]["counts"]] == [422, 472, 105]
    assert (gpt["disagreements"] - gpt["outcomes"]["invalid"], gpt["outcomes"]["invalid"]) == (277, 25)
    assert gpt["invalid_replies"]["kinds"][0]["examples"][0]["reply"] == "garbage"
    assert (gpt["ceiling_gap_reading"], gpt["alt_test"]["winning_rate"]) == ("worse than a person", 0)
    for figure in (gpt["flip_rate"], gpt["first_slot_rate"], gpt["kappa_by_order"]["BA"], gpt["kappa_audited"]):
        assert figure["value"] is None
        assert figure["undefined"]
    assert gpt["kappa_original_gold"] == gpt["kappa"]
    assert gpt["record"]["seconds"] >= 0

    small = report_of(cli, "pandalm", "pandalm-7b", "--epsilon", "1")
    assert values(small, "agreement", "kappa", "ceiling_gap") == to_four_places(0.6677, 0.4354, -0.4401)
    assert small["alt_test"]["winning_rate"] == 1


def test_llmbar_gives_each_judges_kappa_in_each_order(cli, reference_data):
    expected = {
        "gpt-4": (0.8977, 0.9179, 0.8635, 5, 0),
        "palm2": (0.5618, 0.7531, 0.5455, 20, 2),
        "chatgpt": (0.6025, 0.6380, 0.4774, 29, 0),
        "falcon": (0.4532, 0.4929, 0.3169, 48, 0),
    }
    cli("import", "llmbar", reference_data / "llmbar" / "items.jsonl")
    for judge, figures in expected.items():
        cli("import-verdicts", "llmbar", reference_data / "llmbar" / f"{judge}.jsonl", "--judge", judge, *MARKERS)
        report = report_of(cli, "llmbar", judge)
        counts = report["outcomes"]["inconsistent"], report["outcomes"]["invalid"]
        found = [*values(report["kappa_by_order"], "AB", "BA"), report["kappa"]["value"], *counts]
        assert found == to_four_places(*figures), judge

    comparison = json.loads(cli("compare", "llmbar", "--json").stdout)
    assert [one["judge"] for one in comparison["judges"]] == list(expected)
    assert comparison["differences"][0]["difference"]["value"] == pytest.approx(0.8635 - 0.5455, abs=0.0001)


def test_two_orders_gives_its_biases_and_gate_verdicts(cli, reference_data):
    expected = {
        "clean": ((0.7872, 0.7241, 0.6400, 0.1771, 0.5052, 0.1163, 0.1279), 0, "can be used"),
        "first": ((0.4875, 0.6171, 0.3903, 0.4167, 0.6979, 0.2558, 0.2093), 1, "favours the answer shown first"),
        "wordy": ((0.2573, 0.2689, 0.2294, 0.1458, 0.5313, 0.7907, 0.8023), 1, "favours the longer answer"),
    }
    folder = reference_data / "two-orders"
    cli("import", "orders", folder / "pairs.jsonl")
    for judge, (figures, code, finding) in expected.items():
        cli("import-verdicts", "orders", folder / f"{judge}.jsonl", "--judge", judge)
        report = report_of(cli, "orders", judge)
        found = [
            *values(report["kappa_by_order"], "AB", "BA"),
            *values(report, "kappa", "flip_rate", "first_slot_rate"),
            report["trap_rate_by_order"]["AB"]["value"],
            report["trap_rate"]["value"],
        ]
        assert found == to_four_places(*figures), judge
        assert report["traps"] == 43
        assert any("(12)" in warning for warning in report["warnings"])
        assert finding in cli("gate", "orders", "--judge", judge, code=code).stdout
        cli("compare", "orders", "--gate", code=code)
    cli("gate", "orders", "--judge", "clean", "--confident", code=3)
    cli("gate", "orders", "--judge", "wordy", "--confident", code=1)
    cli("compare", "orders")
