import django.db.models.deletion
import django.utils.timezone
import labeller.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0009_own_judges'),
        ('labeller', '0008_production'),
    ]

    operations = [
        migrations.CreateModel(
            name='Inbox',
            fields=[
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='inbox', serialize=False, to='labeller.project')),
                ('size', models.BigIntegerField(default=0, help_text='Bytes.')),
                ('kept_lots', models.BigIntegerField(default=4294967296, help_text='Traces with this lot or a higher one make room.')),
                ('received', models.BigIntegerField(default=0, help_text='Spans and log records, ever.')),
                ('received_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name='sample',
            name='last_import',
            field=models.BigIntegerField(help_text='For a sample of several imports in a row.', null=True),
        ),
        migrations.AddField(
            model_name='sample',
            name='stratified',
            field=models.BooleanField(db_default=False, default=False, help_text="It was drawn by a judge's verdict."),
        ),
        migrations.CreateModel(
            name='Destination',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('url', models.CharField(max_length=1000)),
                ('send_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('failures', models.PositiveIntegerField(default=0)),
                ('problem', labeller.fields.AnyTextField(blank=True)),
                ('judge', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='destination', to='judging.judge')),
            ],
        ),
        migrations.CreateModel(
            name='Period',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start', models.DateTimeField()),
                ('end', models.DateTimeField()),
                ('first_import', models.BigIntegerField()),
                ('last_import', models.BigIntegerField()),
                ('state', models.CharField(choices=[('taken', 'Taken'), ('judging', 'Judging'), ('labelling', 'Labelling'), ('done', 'Done')], default='taken', max_length=16)),
                ('checked', models.CharField(blank=True, help_text='What it was waiting on when last looked at.', max_length=64)),
                ('dropped', models.BooleanField(default=False, help_text='A notice has said that its rate fell.')),
                ('dimension', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.dimension')),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='periods', to='judging.judge')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='judging.run')),
            ],
        ),
        migrations.CreateModel(
            name='Routine',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('every', models.CharField(choices=[('daily', 'Daily'), ('weekly', 'Weekly')], max_length=8)),
                ('size', models.PositiveIntegerField(help_text='Traces to take.')),
                ('labels', models.PositiveIntegerField(help_text='Items to ask people about.')),
                ('cap', models.FloatField(help_text='Dollars for each period.', null=True)),
                ('since', models.DateTimeField(default=django.utils.timezone.now, help_text='Periods end whole days or weeks after this.')),
                ('next_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('after_import', models.BigIntegerField(default=0, help_text='Imports up to this one are in no later period.')),
                ('leased_until', models.DateTimeField(default=django.utils.timezone.now)),
                ('dimension', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.dimension')),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='judging.judge')),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='routine', to='labeller.project')),
            ],
        ),
        migrations.CreateModel(
            name='Trace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text="The trace's id in hex.", max_length=32)),
                ('lot', models.BigIntegerField(help_text='A hash of its id, under LOTS.')),
                ('size', models.BigIntegerField(default=0)),
                ('touched_at', models.DateTimeField(help_text='When something last came.')),
                ('rooted', models.BooleanField(default=False)),
                ('has_model', models.BooleanField(default=False)),
                ('has_content', models.BooleanField(default=False)),
                ('unreadable', models.BooleanField(default=False, help_text='It made no item, and is passed over until more comes.')),
                ('inbox', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='traces', to='judging.inbox')),
            ],
        ),
        migrations.CreateModel(
            name='Span',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text="A span's id in hex, or a hash of a log record.", max_length=32)),
                ('is_log', models.BooleanField()),
                ('resource', labeller.fields.AnyJSONField(help_text='The few attributes that say which service sent it.')),
                ('data', models.BinaryField()),
                ('trace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='spans', to='judging.trace')),
            ],
        ),
        migrations.CreateModel(
            name='TraceToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('prefix', models.CharField(max_length=12)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trace_tokens', to='labeller.project')),
            ],
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sent_at', models.DateTimeField(null=True)),
                ('call', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='judging.call')),
                ('dimension', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.dimension')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='labeller.item')),
                ('version', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='judging.judgeversion')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('version', 'item', 'dimension'), name='one_delivery_a_verdict')],
            },
        ),
        migrations.AddConstraint(
            model_name='trace',
            constraint=models.UniqueConstraint(fields=('inbox', 'key'), name='one_trace_an_id'),
        ),
        migrations.AddConstraint(
            model_name='span',
            constraint=models.UniqueConstraint(fields=('trace', 'key'), name='one_span_an_id'),
        ),
    ]
