"""Each pair's figures, among many people who labelled a weighted sample."""

from dataclasses import astuple

import pytest

from benchmarks import scaling
from metrics.people import raters


def test_pairs_with_the_same_evidence_are_worked_out_once_and_get_their_own_figures(monkeypatch):
    monkeypatch.setattr(scaling, "LABELS", 180)
    ratings, worked_out, kappa = scaling.weighted_ratings(20), [], raters.kappa
    monkeypatch.setattr(raters, "kappa", lambda *labels, **options: worked_out.append(1) or kappa(*labels, **options))
    pairs = raters.pair_agreements(ratings)
    assert len(worked_out) < len(pairs) / 2
    monkeypatch.setattr(raters, "FEW_ITEMS", 0)
    for pair, alone in zip(pairs, raters.pair_agreements(ratings), strict=True):
        assert (pair.annotators, pair.table) == (alone.annotators, alone.table)
        assert astuple(pair.kappa) == pytest.approx(astuple(alone.kappa), abs=1e-12)
        assert astuple(pair.agreement) == pytest.approx(astuple(alone.agreement), abs=1e-12)
