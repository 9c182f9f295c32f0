"""The judge at work: its pass or win rate on items that nobody has labelled, raw and corrected.

Its modules load numpy, so import them inside the function that needs them.

    pool         which items the rate is of
    samples      drawing a random sample of them to label
    calibration  which labelled items correct the rate, and by which method
    verdicts     which run speaks for each item
    score        Score: the judge's verdicts on both, and the rates
    running      the run that fills in the verdicts; pauses, how long it may rest
    bar          the rate as a line of the gate
    cards, as_json    showing it
"""
