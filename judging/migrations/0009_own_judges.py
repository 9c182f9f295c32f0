import labeller.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0008_conversations'),
    ]

    operations = [
        migrations.AddField(
            model_name='call',
            name='score',
            field=models.FloatField(help_text='The number that the judge gave, about the item as it was shown.', null=True),
        ),
        migrations.AddField(
            model_name='judge',
            name='archived',
            field=models.BooleanField(db_default=False, default=False, help_text='It is out of lists, and keeps its runs.'),
        ),
        migrations.AddField(
            model_name='judge',
            name='daily_calls',
            field=models.PositiveIntegerField(db_default=10000, default=10000, help_text='The same, in calls.'),
        ),
        migrations.AddField(
            model_name='judge',
            name='daily_cap',
            field=models.FloatField(db_default=5.0, default=5.0, help_text='Dollars a day for grading single items.'),
        ),
        migrations.AddField(
            model_name='judge',
            name='graded_calls',
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='judge',
            name='graded_on',
            field=models.DateField(help_text='The day, in UTC, that the next two count.', null=True),
        ),
        migrations.AddField(
            model_name='judge',
            name='graded_spent',
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='judgeversion',
            name='threshold',
            field=labeller.fields.AnyJSONField(default=dict, help_text='For a judge that gives numbers, a `ScoreRule`.'),
        ),
    ]
