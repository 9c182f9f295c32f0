"""The site: settings, URLs, the Celery app, the command line and the demo."""

# Celery puts the working directory first on sys.path, where a user's own metrics.py would shadow ours.
import metrics  # noqa: F401
