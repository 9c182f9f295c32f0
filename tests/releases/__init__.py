"""What each release stored, and the programs that write it. `python -m tests.releases.make --help` says how."""

from pathlib import Path

RELEASES = Path(__file__).resolve().parent
# The kept sites' secret key, which opens the API key that was pasted into one.
SECRET_KEY = "not-a-real-secret"
