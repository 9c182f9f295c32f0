"""Reading a run's verdicts against gold."""
