"""The REST API. Each operation checks its input's shape and calls the function that the pages call."""
