import django.db.models.deletion
import django.utils.timezone
import labeller.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('labeller', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Call',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('order', models.CharField(blank=True, help_text='AB or BA for a pair, empty for a single answer.', max_length=2)),
                ('repeat', models.PositiveSmallIntegerField(default=0)),
                ('variant', models.CharField(blank=True, help_text='How a probe changed the item, if it did.', max_length=32)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('leased', 'Leased'), ('done', 'Done')], default='pending', max_length=8)),
                ('outcome', models.CharField(blank=True, help_text='A label in stored A/B terms, invalid or failed. Empty until done.', max_length=60)),
                ('invalid_kind', models.CharField(blank=True, help_text='A key of parsers.INVALID_KINDS.', max_length=16)),
                ('due_at', models.DateTimeField(help_text='When a pending call may be retried, or a lease ends.', null=True)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('reserved', models.FloatField(default=0, help_text="Dollars held against the run's cap while it is leased.")),
                ('cached', models.BooleanField(default=False)),
                ('input_tokens', models.PositiveIntegerField(null=True)),
                ('output_tokens', models.PositiveIntegerField(null=True)),
                ('cached_tokens', models.PositiveIntegerField(default=0, help_text='Input tokens that the vendor had cached.')),
                ('cost', models.FloatField(help_text='Dollars paid: 0 for a cached call, null when unknown.', null=True)),
                ('latency', models.FloatField(help_text='Seconds.', null=True)),
                ('reported_model', labeller.fields.AnyTextField(blank=True)),
                ('criteria', labeller.fields.AnyJSONField(help_text="PASS or FAIL for each criterion's name, when asked for.", null=True)),
                ('error', labeller.fields.AnyTextField(blank=True, help_text='Why the last attempt failed.')),
                ('reason', labeller.fields.AnyTextField(blank=True, help_text='It names slots as they were shown.')),
                ('reply', labeller.fields.AnyTextField(blank=True)),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='labeller.item')),
            ],
        ),
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('worker', models.CharField(max_length=200, primary_key=True, serialize=False)),
                ('at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Bars',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kappa', models.FloatField(default=0.6)),
                ('flip_rate', models.FloatField(default=0.2, null=True)),
                ('first_slot', models.FloatField(default=0.05, help_text='How far from a half the rate may lie.', null=True)),
                ('trap_rate', models.FloatField(default=0.25, null=True)),
                ('defect_recall', models.FloatField(default=0.8, null=True)),
                ('invalid_rate', models.FloatField(default=0.05, null=True)),
                ('ceiling_gap', models.FloatField(null=True)),
                ('rate', models.FloatField(help_text='The least pass or win rate of the product, as the judge scores it.', null=True)),
                ('rate_label', models.CharField(blank=True, help_text="Empty for the scale's usual one.", max_length=60)),
                ('rate_model', labeller.fields.AnyTextField(blank=True)),
                ('rate_import', models.CharField(default='newest', max_length=8)),
                ('ties', labeller.fields.AnyJSONField(default=dict, help_text='For a planted defect type, the criterion that it breaks.')),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.project')),
            ],
        ),
        migrations.CreateModel(
            name='Exchange',
            fields=[
                ('call', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='exchange', serialize=False, to='judging.call')),
                ('key', models.CharField(blank=True, db_index=True, help_text='Empty when no reply came.', max_length=64)),
                ('ending', models.CharField(blank=True, help_text='How the vendor cut the reply short, if it did.', max_length=16)),
                ('request', labeller.fields.AnyJSONField(help_text='As really sent, without headers.')),
            ],
        ),
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('base_url', models.CharField(max_length=500)),
                ('key_env', models.CharField(blank=True, help_text='The environment variable that holds the key.', max_length=100)),
                ('sealed_key', models.TextField(blank=True, help_text='A pasted key, encrypted.')),
                ('concurrency', models.PositiveSmallIntegerField(default=8, help_text='Calls at once, over all runs and workers.')),
                ('timeout', models.FloatField(default=120, help_text='Seconds that one call may take.')),
                ('window', models.FloatField(help_text='Calls at once while backing off.', null=True)),
                ('paused_until', models.DateTimeField(null=True)),
                ('refused', labeller.fields.AnyJSONField(default=dict, help_text='For each model, the parameters that it turned out to refuse.')),
            ],
            options={
                'constraints': [models.CheckConstraint(condition=models.Q(('concurrency__range', (1, 256))), name='concurrency_in_range'), models.CheckConstraint(condition=models.Q(('key_env', ''), ('sealed_key', ''), _connector='OR'), name='one_key_an_endpoint')],
            },
        ),
        migrations.CreateModel(
            name='Judge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', labeller.fields.AnyTextField()),
                ('from_environment', models.BooleanField(default=False, help_text='Its model and endpoint follow a JUDGE_ block.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='judges', to='labeller.project')),
            ],
        ),
        migrations.CreateModel(
            name='JudgeVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('kind', models.CharField(choices=[('model', 'Model'), ('mock', 'Mock'), ('keyword', 'Keyword'), ('recorded', 'Recorded'), ('panel', 'Panel'), ('cascade', 'Cascade')], max_length=16)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('model', labeller.fields.AnyTextField(blank=True)),
                ('temperature', models.FloatField(default=0.0, help_text='Null leaves it to the model.', null=True)),
                ('max_tokens', models.PositiveIntegerField(default=2048)),
                ('reasoning_effort', models.CharField(blank=True, max_length=16)),
                ('prompt', labeller.fields.AnyTextField(blank=True, help_text="The user's own template. Empty means the default, from the rubric.")),
                ('reason_first', models.BooleanField(default=True)),
                ('per_criterion', models.BooleanField(default=False)),
                ('examples', labeller.fields.AnyJSONField(default=list, help_text='Worked examples: a list of {item (its pk), label, reason}.')),
                ('reply_format', models.CharField(choices=[('schema', 'JSON, held to a schema where the endpoint can'), ('json', 'JSON, asked for in the prompt alone'), ('markers', 'Reasoning and a marker'), ('own', 'Add nothing: my prompt says how to reply')], default='schema', max_length=8)),
                ('parser', models.CharField(choices=[('strict', 'Strict: exactly one JSON object'), ('lenient', 'Lenient: a JSON object anywhere in the reply'), ('markers', 'Markers: literal text such as [[A]]')], default='strict', max_length=8)),
                ('markers', labeller.fields.AnyJSONField(default=dict, help_text='Literal text, and the label that it stands for.')),
                ('input_price', models.FloatField(help_text='Dollars for a million tokens.', null=True)),
                ('output_price', models.FloatField(null=True)),
                ('cached_input_price', models.FloatField(null=True)),
                ('options', labeller.fields.AnyJSONField(default=dict, help_text="What only its kind needs: a mock's dials, a panel's members.")),
                ('endpoint', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='versions', to='judging.endpoint')),
                ('judge', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='judging.judge')),
            ],
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('purpose', models.CharField(choices=[('evaluation', 'Evaluation'), ('trial', 'Trial'), ('probe', 'Probe'), ('scoring', 'Scoring'), ('member', 'Member'), ('opinion', 'Opinion')], default='evaluation', max_length=16)),
                ('split', models.CharField(blank=True, help_text='Empty when it covers every split.', max_length=16)),
                ('gold_version', models.PositiveBigIntegerField(help_text="The project's gold version when the run began.")),
                ('fresh', models.BooleanField(default=False, help_text='Whether it bypasses the cache.')),
                ('options', labeller.fields.AnyJSONField(default=dict, help_text="What only its purpose or its judge's kind needs.")),
                ('state', models.CharField(choices=[('running', 'Running'), ('stopped', 'Stopped'), ('finished', 'Finished')], db_index=True, default='running', max_length=8)),
                ('stop', models.CharField(blank=True, choices=[('cancelled', 'Cancelled'), ('cap', 'Cap'), ('error', 'Error')], max_length=16)),
                ('stop_reason', labeller.fields.AnyTextField(blank=True, help_text='The cause and the fix, in plain sentences.')),
                ('cap', models.FloatField(help_text='Dollars.', null=True)),
                ('spent', models.FloatField(default=0, help_text='Against the cap: a call without usage counts at its worst case.')),
                ('truncated_prompts', models.PositiveIntegerField(default=0, help_text='Prompts that the server seems to have cut.')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('resumed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('resumed_from', models.PositiveIntegerField(default=0, help_text='Calls done by then, for the time left.')),
                ('finished_at', models.DateTimeField(null=True)),
                ('turn', models.PositiveIntegerField(default=0)),
                ('leased_until', models.DateTimeField(default=django.utils.timezone.now)),
                ('answered', models.BooleanField(default=False, help_text='Whether the endpoint has replied since it last resumed.')),
                ('strikes', models.PositiveIntegerField(default=0, help_text='Rounds of failures since the last reply.')),
                ('parent', models.ForeignKey(help_text="For a member's run.", null=True, on_delete=django.db.models.deletion.CASCADE, related_name='parts', to='judging.run')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='labeller.project')),
                ('rubric', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.rubric')),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='judging.judgeversion')),
            ],
        ),
        migrations.CreateModel(
            name='Review',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('gold_version', models.PositiveBigIntegerField()),
                ('seed', models.PositiveBigIntegerField()),
                ('strata', labeller.fields.AnyJSONField(help_text='A list of {gold, outcome, size, sample}.')),
                ('by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.annotator')),
                ('round', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='review', to='labeller.round')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reviews', to='judging.run')),
            ],
        ),
        migrations.AddField(
            model_name='call',
            name='run',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='judging.run'),
        ),
        migrations.CreateModel(
            name='Sample',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('split', models.CharField(blank=True, max_length=16)),
                ('last_item', models.BigIntegerField(help_text='Items with a higher key came later, and could not be drawn.')),
                ('left_out', labeller.fields.AnyJSONField(default=list, help_text='The keys of the items that had been chosen for labelling by hand.')),
                ('item_ids', labeller.fields.AnyJSONField()),
                ('seed', models.BigIntegerField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='samples', to='labeller.project')),
                ('source_import', models.ForeignKey(help_text='Null for all.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.import')),
            ],
        ),
        migrations.AddConstraint(
            model_name='judge',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='one_judge_a_name'),
        ),
        migrations.AddConstraint(
            model_name='judgeversion',
            constraint=models.UniqueConstraint(fields=('judge', 'number'), name='one_judge_version_a_number'),
        ),
        migrations.AddConstraint(
            model_name='judgeversion',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('kind', 'model'), _negated=True), models.Q(('endpoint__isnull', False), models.Q(('model', ''), _negated=True)), _connector='OR'), name='a_model_has_an_endpoint'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('state', 'stopped'), models.Q(('stop', ''), _negated=True)), models.Q(models.Q(('state', 'stopped'), _negated=True), ('stop', '')), _connector='OR'), name='a_stopped_run_says_why'),
        ),
        migrations.AddIndex(
            model_name='call',
            index=models.Index(fields=['run', 'state', 'item', 'order', 'outcome'], name='call_outcomes'),
        ),
        migrations.AddConstraint(
            model_name='call',
            constraint=models.UniqueConstraint(fields=('run', 'item', 'order', 'repeat', 'variant'), name='one_call_a_showing'),
        ),
        migrations.AddConstraint(
            model_name='call',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('state', 'done'), models.Q(('outcome', ''), _negated=True)), models.Q(models.Q(('state', 'done'), _negated=True), ('outcome', '')), _connector='OR'), name='a_done_call_has_an_outcome'),
        ),
    ]
