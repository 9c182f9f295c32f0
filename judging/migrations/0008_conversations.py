import labeller.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0007_dimensions'),
    ]

    operations = [
        migrations.AddField(
            model_name='call',
            name='marks',
            field=labeller.fields.AnyJSONField(help_text='Where its quotation is. Null if that is not in the text.', null=True),
        ),
        migrations.AddField(
            model_name='call',
            name='quote',
            field=labeller.fields.AnyTextField(blank=True, db_default='', default=''),
        ),
        migrations.AddField(
            model_name='judgeversion',
            name='quote',
            field=models.BooleanField(default=False, help_text='Whether it is asked to quote the place of a fault.'),
        ),
    ]
