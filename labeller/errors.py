class InvalidInput(Exception):
    """Bad input or a step that cannot be taken now. Its message tells the user the cause and the fix."""
