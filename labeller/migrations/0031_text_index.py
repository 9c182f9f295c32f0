import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('labeller', '0030_reserved_items'),
    ]

    operations = [
        migrations.AlterField(
            model_name='hold',
            name='kind',
            field=models.CharField(choices=[('import', 'Finishing an import'), ('job', 'Finishing a deletion or a change to many items'), ('search', 'A search for a better prompt'), ('copy', 'Removing an unfinished copy'), ('verdicts', 'Removing an unfinished import of verdicts'), ('schedule', 'Starting a scheduled run'), ('check', 'Checking a scheduled run'), ('webhook', 'Sending a notice'), ('routine', 'The routine'), ('outbox', 'Sending verdicts'), ('sync', 'Syncing a connection'), ('scores', "Making judges of an import's scores"), ('team', "Comparing a project's people"), ('text index', "Indexing a project's text"), ('inbox', 'Clearing old traces'), ('old jobs', 'Clearing old jobs'), ('compacting', 'Compacting the database after an erasure'), ('cache', 'Trimming the cache'), ('old files', 'Clearing old uploads'), ('old batches', 'Clearing old batches')], max_length=16),
        ),
        migrations.CreateModel(
            name='TextSegment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('after', models.BigIntegerField()),
                ('last', models.BigIntegerField()),
                ('blocks', models.BinaryField(help_text="Each block's first and last item, as little-endian 64-bit integers.")),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='text_segments', to='labeller.project')),
            ],
        ),
        migrations.CreateModel(
            name='TextPage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('bits', models.BinaryField()),
                ('segment', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='pages', to='labeller.textsegment')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('segment', 'number'), name='one_page_a_number')],
            },
        ),
    ]
