"""The one place that talks to a model vendor. `client` imports the openai SDK, so import it only to make a call."""
