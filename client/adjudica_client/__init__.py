"""A client for an Adjudica server. The server holds every rule, and a refusal raises its message."""

from adjudica_client.client import Client
from adjudica_client.project import Project
from adjudica_client.transport import AdjudicaError

__all__ = ["AdjudicaError", "Client", "Project"]
