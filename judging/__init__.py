"""The judges' side of the loop: endpoints, judges, runs, calls, reports and gates."""
