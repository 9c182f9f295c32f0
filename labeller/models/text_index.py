"""The rows of `labeller.db.text_index`. They can be made again from the items, so backups leave them out."""

from django.db import models

from labeller.models.projects import Project


class TextSegment(models.Model):
    """It stands for all of a project's items whose primary keys are above `after`, up to `last`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="text_segments")
    after = models.BigIntegerField()
    last = models.BigIntegerField()
    blocks = models.BinaryField(help_text="Each block's first and last item, as little-endian 64-bit integers.")


class TextPage(models.Model):
    """A segment's bits for some hashes: for each hash, one bit for each block."""

    segment = models.ForeignKey(TextSegment, models.CASCADE, related_name="pages", db_index=False)
    number = models.PositiveIntegerField()
    bits = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["segment", "number"], name="one_page_a_number")]
