"""Statistics as pure functions: integer codes in, frozen dataclasses of plain Python values out.

Arguments may be lists or arrays. Intervals are 95% and seeded (``seed=0``). A figure that cannot be computed, from
empty input too, is a ``Figure`` with a reason in ``undefined``: never NaN, never an exception. ``ValueError`` means
a caller's mistake, such as a code outside the scale.

Codes (``metrics.codes``)
    A label is its position on the ``Scale``: 0, 1, 2... For pairs ``A, B, TIE`` are 0, 1, 2, in stored terms.
    ``MISSING`` (-1) is no label, no gold, or a call that was never asked for, and ``FAILED`` (-4) a call with no
    reply: both are left out. ``INCONSISTENT`` (-2) and ``INVALID`` (-3) are outcomes that never match a label.
    ``groups`` gives each row's group as integers or strings; None means that rows are independent.

Modules (the first five do not import numpy; import the others where they are first needed)
    figure      Figure
    codes       Scale, the codes above
    bands       the bands of length ratio, and the ratio that makes a trap
    samples     labels_needed, sample_warnings
    threshold   decide, items_to_settle
    rates       wilson, share, clustered_rate, sign_test, grouped_sign_test
    kappa       kappa, agreement, confusion, table_kappa
    ratings     Ratings: people's labels in long form
    raters      ceiling, pair_agreements, annotator_agreements, raw_agreement
    panel       krippendorff_alpha, fleiss_kappa, gwet_ac1
    outcomes    combine_orders, swap_positions, count_outcomes, against_gold, self_agreement, changed_rate
    votes       majority, unsettled, deciding_member, disputed
    padding     padding_pull
    position    position_bias, first_slot_share
    length      length_bias (the length-trap rate)
    detection   fail_detection, defect_recall
    preference  self_preference
    difference  kappa_difference: two judges, prompt versions or dates
    gap         ceiling_gap
    alt_test    alt_test
    audit       draw_review, audited_kappa
    correction  corrected_rate
    arrays, intervals, pairwise, triples    what the others share
"""
