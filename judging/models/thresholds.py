from django.db import models

from labeller.fields import AnyJSONField, AnyTextField
from labeller.models.projects import Dimension


class Thresholds(models.Model):
    """What is asked of a judge. A null threshold is off, and a dimension without a row has the defaults."""

    dimension = models.OneToOneField(Dimension, models.CASCADE, related_name="+")
    kappa = models.FloatField(default=0.60)
    flip_rate = models.FloatField(null=True, default=0.20)
    first_slot = models.FloatField(null=True, default=0.05, help_text="How far from a half the rate may lie.")
    trap_rate = models.FloatField(null=True, default=0.25)
    defect_recall = models.FloatField(null=True, default=0.80)
    invalid_rate = models.FloatField(null=True, default=0.05)
    ceiling_gap = models.FloatField(null=True)
    rate = models.FloatField(null=True, help_text="The least pass or win rate of the product, as the judge scores it.")
    rate_label = models.CharField(max_length=60, blank=True, help_text="Empty for the scale's usual one.")
    rate_model = AnyTextField(blank=True)
    rate_import = models.CharField(max_length=8, default="newest")
    defect_criteria = AnyJSONField(default=dict, help_text="For a planted defect type, the criterion that it breaks.")
