"""One module for each kind of judge. `judging.models.kinds.JudgeKind` says what a kind can do."""
