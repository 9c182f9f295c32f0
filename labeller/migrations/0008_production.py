from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('labeller', '0007_own_judges'),
    ]

    operations = [
        migrations.AddField(
            model_name='item',
            name='stratum',
            field=models.CharField(blank=True, db_default='', help_text='See labeller.items.strata.', max_length=40),
        ),
        migrations.AddField(
            model_name='stageditem',
            name='stratum',
            field=models.CharField(blank=True, db_default='', max_length=40),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(condition=models.Q(('stratum__gt', '')), fields=['project', 'stratum'], name='item_stratum'),
        ),
    ]
