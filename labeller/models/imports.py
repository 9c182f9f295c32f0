from django.db import models

from labeller.fields import AnyTextField
from labeller.models.projects import Project


class Import(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="imports")
    name = AnyTextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
