"""The judge at work: its pass or win rate on items that nobody has labelled, raw and corrected."""
