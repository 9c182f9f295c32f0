import django.db.models.deletion
import django.utils.timezone
import labeller.fields
import labeller.models.items
import labeller.models.labels
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Content',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('question', labeller.fields.AnyTextField(blank=True, help_text='For a conversation, its transcript.')),
                ('turns', labeller.fields.AnyJSONField(help_text='For a conversation, a list of {role, content}.', null=True)),
                ('context', labeller.fields.AnyTextField(blank=True)),
                ('answer_a', labeller.fields.AnyTextField(blank=True, help_text="A single item's answer is kept here.")),
                ('answer_b', labeller.fields.AnyTextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('project_slug', models.SlugField(blank=True)),
                ('by', labeller.fields.AnyTextField(blank=True)),
                ('action', models.CharField(max_length=32)),
                ('detail', labeller.fields.AnyTextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Annotator',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', labeller.fields.AnyTextField()),
                ('simulated', models.BooleanField(default=False)),
                ('set_aside', models.BooleanField(default=False)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='ApiToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('prefix', models.CharField(max_length=12)),
                ('name', labeller.fields.AnyTextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('revoked_at', models.DateTimeField(null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Import',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', labeller.fields.AnyTextField(blank=True)),
                ('upload', models.CharField(blank=True, help_text="The file's name in the uploads folder.", max_length=64)),
                ('options', labeller.fields.AnyJSONField(default=dict)),
                ('state', models.CharField(choices=[('draft', 'Not started'), ('queued', 'Waiting for a worker'), ('running', 'Checking rows'), ('settling', 'Forming gold'), ('done', 'Imported'), ('failed', 'Refused'), ('stopped', 'Stopped'), ('undone', 'Undone')], db_index=True, default='draft', max_length=16)),
                ('attempt', models.PositiveIntegerField(default=0, help_text='Only the newest attempt may write.')),
                ('rows', models.PositiveIntegerField(default=0)),
                ('share_read', models.FloatField(default=0)),
                ('outcome', labeller.fields.AnyJSONField(default=dict)),
                ('problem', labeller.fields.AnyTextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('started_at', models.DateTimeField(null=True)),
                ('touched_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.BigIntegerField(default=labeller.models.items.random_position)),
                ('gold', models.CharField(blank=True, max_length=60)),
                ('gold_source', models.CharField(blank=True, choices=[('imported', 'Imported'), ('unanimous', 'Unanimous'), ('majority', 'Majority'), ('single', 'Single'), ('adjudicated', 'Adjudicated'), ('corrected', 'Corrected'), ('withdrawn', 'Withdrawn'), ('excluded', 'Excluded')], max_length=16)),
                ('state', models.CharField(choices=[('waiting', 'Needs labels'), ('agreed', 'Annotators agree'), ('conflict', 'Annotators differ')], default='waiting', max_length=16)),
                ('label_count', models.PositiveIntegerField(default=0)),
                ('offered', models.BooleanField(default=True, help_text='Whether a place is free for another annotator.')),
                ('holders', models.TextField(blank=True, help_text="Who has had it in this round, as ',3,7,'.")),
                ('length_a', models.PositiveIntegerField(default=0)),
                ('length_b', models.PositiveIntegerField(default=0)),
                ('split', models.CharField(blank=True, max_length=16)),
                ('redacted', models.BooleanField(default=False)),
                ('key', labeller.fields.AnyTextField(help_text="The user's id.")),
                ('digest', models.CharField(help_text='A hash of the content, whichever answer comes first.', max_length=32)),
                ('group', labeller.fields.AnyTextField(help_text='Items of one group are not independent: by default, same question and context.')),
                ('model_a', labeller.fields.AnyTextField(blank=True, help_text="A single item's model is kept here.")),
                ('model_b', labeller.fields.AnyTextField(blank=True)),
                ('defect', labeller.fields.AnyTextField(blank=True)),
                ('meta', labeller.fields.AnyJSONField(default=dict, help_text="The file's other columns.")),
                ('content', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='item', to='labeller.content')),
                ('source_import', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='items', to='labeller.import')),
            ],
        ),
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason', models.CharField(choices=[('audit', 'Audit of an agreement'), ('judge', 'Judge differs from gold'), ('stranded', 'Nobody left to label it'), ('conflict', 'Annotators differ'), ('against-gold', 'Annotators differ from gold'), ('flagged', 'Flagged'), ('direct', "Opened from the item's page")], max_length=16)),
                ('state', models.CharField(choices=[('open', 'Open'), ('ruled', 'Ruled'), ('confirmed', 'Confirmed'), ('dropped', 'Dropped')], default='open', max_length=16)),
                ('position', models.BigIntegerField(default=labeller.models.items.random_position)),
                ('held_until', models.DateTimeField(null=True)),
                ('revealed', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('closed_at', models.DateTimeField(null=True)),
                ('holder', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.annotator')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='labeller.item')),
            ],
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('value', models.CharField(max_length=60)),
                ('order', models.CharField(blank=True, help_text='Empty for an imported label.', max_length=2)),
                ('blind', models.BooleanField(default=True)),
                ('seconds', models.FloatField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('failed_criteria', labeller.fields.AnyJSONField(default=list)),
                ('note', labeller.fields.AnyTextField(blank=True)),
                ('annotator', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='labeller.annotator')),
                ('case', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='labeller.case')),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='labeller.item')),
                ('source_import', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='labels', to='labeller.import')),
            ],
        ),
        migrations.AddField(
            model_name='case',
            name='blind_label',
            field=models.ForeignKey(help_text="The adjudicator's label before the reveal.", null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeller.label'),
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.SlugField(unique=True)),
                ('name', labeller.fields.AnyTextField()),
                ('kind', models.CharField(choices=[('pair', 'Pairs'), ('single', 'Single answers')], max_length=8)),
                ('labels', labeller.fields.AnyJSONField()),
                ('ordinal', models.BooleanField(default=False)),
                ('overlap', models.PositiveSmallIntegerField(default=2)),
                ('overlap_share', models.FloatField(default=1.0)),
                ('third_opinion', models.BooleanField(default=False)),
                ('gold_rule', models.CharField(choices=[('majority', 'A strict majority makes gold'), ('unanimous', 'Only unanimity makes gold')], default='majority', max_length=16)),
                ('sampling', models.CharField(choices=[('unknown', 'Not recorded'), ('random', 'A random sample of the items'), ('balanced', 'Balanced by label'), ('picked', 'Planted or hand-picked')], default='unknown', max_length=16)),
                ('gold_version', models.PositiveBigIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'constraints': [models.CheckConstraint(condition=models.Q(('overlap__gte', 1)), name='overlap_is_positive'), models.CheckConstraint(condition=models.Q(('overlap_share__range', (0, 1))), name='overlap_share_is_a_share')],
            },
        ),
        migrations.AddField(
            model_name='item',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='labeller.project'),
        ),
        migrations.AddField(
            model_name='import',
            name='project',
            field=models.ForeignKey(help_text='Null until a new project is made.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='imports', to='labeller.project'),
        ),
        migrations.AddField(
            model_name='case',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='labeller.project'),
        ),
        migrations.AddField(
            model_name='annotator',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='annotators', to='labeller.project'),
        ),
        migrations.CreateModel(
            name='Round',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('annotation', 'Annotation'), ('review', 'Review')], max_length=16)),
                ('number', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rounds', to='labeller.project')),
            ],
        ),
        migrations.AddField(
            model_name='label',
            name='round',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='labeller.round'),
        ),
        migrations.AddField(
            model_name='item',
            name='round',
            field=models.ForeignKey(db_index=False, help_text='Null until first touched.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.round'),
        ),
        migrations.CreateModel(
            name='Draw',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason', models.CharField(choices=[('audit', 'Audit of an agreement'), ('judge', 'Judge differs from gold'), ('stranded', 'Nobody left to label it'), ('conflict', 'Annotators differ'), ('against-gold', 'Annotators differ from gold'), ('flagged', 'Flagged'), ('direct', "Opened from the item's page")], max_length=16)),
                ('gold', models.CharField(help_text="The item's gold when it was drawn.", max_length=60)),
                ('stratum', models.CharField(help_text='With gold, names the cell that it was drawn from.', max_length=60)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='draws', to='labeller.case')),
                ('round', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='draws', to='labeller.round')),
            ],
        ),
        migrations.AddField(
            model_name='case',
            name='round',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='labeller.round'),
        ),
        migrations.CreateModel(
            name='Assignment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('token', models.CharField(default=labeller.models.labels.new_token, max_length=32, unique=True)),
                ('queue', models.CharField(choices=[('label', 'Label'), ('review', 'Review')], max_length=8)),
                ('order', models.CharField(max_length=2)),
                ('state', models.CharField(choices=[('open', 'Open'), ('lapsed', 'Lapsed'), ('labelled', 'Labelled'), ('skipped', 'Skipped'), ('declined', 'Declined')], default='open', max_length=8)),
                ('handed_at', models.DateTimeField()),
                ('answered_at', models.DateTimeField(null=True)),
                ('annotator', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='assignments', to='labeller.annotator')),
                ('case', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='assignments', to='labeller.case')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='assignments', to='labeller.item')),
                ('round', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.round')),
            ],
        ),
        migrations.CreateModel(
            name='Rubric',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField()),
                ('instruction', labeller.fields.AnyTextField(help_text='The one-line question put to annotators and judges.')),
                ('guidelines', labeller.fields.AnyTextField(blank=True)),
                ('criteria', labeller.fields.AnyJSONField(default=list, help_text='A list of {name, description}.')),
                ('reference', labeller.fields.AnyTextField(blank=True, help_text='Reference text, such as a rule card.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rubrics', to='labeller.project')),
            ],
        ),
        migrations.AddField(
            model_name='round',
            name='rubric',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.rubric'),
        ),
        migrations.CreateModel(
            name='Ruling',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('outcome', models.CharField(choices=[('stands', 'Gold stands'), ('corrected', 'Gold corrected'), ('unclear', 'Rubric is unclear'), ('excluded', 'Item excluded')], max_length=16)),
                ('gold_before', models.CharField(blank=True, max_length=60)),
                ('value', models.CharField(blank=True, help_text="The item's gold after this ruling.", max_length=60)),
                ('cause', labeller.fields.AnyTextField(blank=True, help_text="A short tag, such as 'missed a false claim'.")),
                ('note', labeller.fields.AnyTextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('by', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rulings', to='labeller.annotator')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rulings', to='labeller.case')),
                ('supersedes', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='superseded_by', to='labeller.ruling')),
            ],
        ),
        migrations.CreateModel(
            name='GoldEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveBigIntegerField()),
                ('value', models.CharField(blank=True, max_length=60)),
                ('source', models.CharField(choices=[('imported', 'Imported'), ('unanimous', 'Unanimous'), ('majority', 'Majority'), ('single', 'Single'), ('adjudicated', 'Adjudicated'), ('corrected', 'Corrected'), ('withdrawn', 'Withdrawn'), ('excluded', 'Excluded')], max_length=16)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reason', labeller.fields.AnyTextField(blank=True)),
                ('by', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.annotator')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gold_entries', to='labeller.item')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='gold_entries', to='labeller.project')),
                ('ruling', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='gold_entries', to='labeller.ruling')),
            ],
        ),
        migrations.CreateModel(
            name='SignInLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('purpose', models.CharField(choices=[('set-up', 'Set Up'), ('invitation', 'Invitation'), ('reset', 'Reset'), ('demo', 'Demo')], max_length=16)),
                ('expires_at', models.DateTimeField()),
                ('used_at', models.DateTimeField(null=True)),
                ('issued_by', models.ForeignKey(help_text='Null for a link printed by a command.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.project')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Skip',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('flagged', models.BooleanField(default=False)),
                ('note', labeller.fields.AnyTextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('assignment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='skips', to='labeller.assignment')),
            ],
        ),
        migrations.CreateModel(
            name='StagedItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('import_id', models.BigIntegerField()),
                ('key', labeller.fields.AnyTextField()),
                ('item_id', models.BigIntegerField()),
                ('content_id', models.BigIntegerField()),
                ('new', models.BooleanField()),
                ('number', models.PositiveIntegerField(help_text='The row that first gave it.')),
                ('digest', models.CharField(max_length=32)),
                ('order', models.CharField(help_text="Its answers' order, against the one that the digest uses.", max_length=2)),
                ('position', models.BigIntegerField()),
                ('gold', models.CharField(blank=True, max_length=60)),
                ('gold_source', models.CharField(blank=True, max_length=16)),
                ('pattern', models.CharField(blank=True, help_text='New items with one pattern settle alike.', max_length=32)),
                ('labels', labeller.fields.AnyJSONField(help_text='A list of [annotator, value, note, blind].')),
                ('length_a', models.PositiveIntegerField()),
                ('length_b', models.PositiveIntegerField()),
                ('split', models.CharField(blank=True, max_length=16)),
                ('group', labeller.fields.AnyTextField()),
                ('model_a', labeller.fields.AnyTextField(blank=True)),
                ('model_b', labeller.fields.AnyTextField(blank=True)),
                ('defect', labeller.fields.AnyTextField(blank=True)),
                ('meta', labeller.fields.AnyJSONField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('import_id', 'key'), name='staged_once')],
            },
        ),
        migrations.CreateModel(
            name='Exposure',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('how', models.CharField(choices=[('reveal', 'revealed it deliberately'), ('page', 'saw it in a list or report'), ('case', 'saw it in a case'), ('export', 'exported it')], max_length=8)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('annotator', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='exposures', to='labeller.annotator')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='exposures', to='labeller.item')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('annotator', 'item'), name='one_exposure')],
            },
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('annotator', 'Annotator'), ('adjudicator', 'Adjudicator'), ('owner', 'Owner')], max_length=16)),
                ('labels', models.BooleanField(default=True, help_text='Whether this person takes items to label.')),
                ('annotator', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='member', to='labeller.annotator')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='labeller.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'user'), name='one_membership')],
            },
        ),
        migrations.CreateModel(
            name='GoldName',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', labeller.fields.AnyTextField()),
                ('version', models.PositiveBigIntegerField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeller.annotator')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gold_names', to='labeller.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'name'), name='one_version_a_name')],
            },
        ),
        migrations.AddConstraint(
            model_name='annotator',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='one_annotator_a_name'),
        ),
        migrations.AddConstraint(
            model_name='annotator',
            constraint=models.UniqueConstraint(fields=('project', 'user'), name='one_annotator_an_account'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(fields=['item', 'annotator', 'round'], name='labels_of_an_item'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(condition=models.Q(('case__isnull', False)), fields=['case'], name='labels_of_a_case'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(condition=models.Q(('blind', False)), fields=['annotator', 'blind'], name='labels_not_blind'),
        ),
        migrations.AddConstraint(
            model_name='label',
            constraint=models.CheckConstraint(condition=models.Q(('value', ''), _negated=True), name='label_has_a_value'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(condition=models.Q(('offered', True)), fields=['project', '-holders', 'position'], name='item_queue'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(fields=['digest'], name='item_by_content'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(condition=models.Q(('state', 'conflict')), fields=['project', 'state', 'id'], name='item_conflicts'),
        ),
        migrations.AddIndex(
            model_name='item',
            index=models.Index(condition=models.Q(('split', 'holdout')), fields=['project', 'split'], name='item_holdout'),
        ),
        migrations.AddConstraint(
            model_name='item',
            constraint=models.UniqueConstraint(fields=('project', 'key'), name='one_item_an_id'),
        ),
        migrations.AddConstraint(
            model_name='draw',
            constraint=models.UniqueConstraint(fields=('round', 'case'), name='drawn_once'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['project', 'state', 'position'], name='case_queue'),
        ),
        migrations.AddConstraint(
            model_name='case',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'open')), fields=('item',), name='one_open_case'),
        ),
        migrations.AddIndex(
            model_name='assignment',
            index=models.Index(fields=['annotator', 'queue', 'answered_at'], name='assignment_history'),
        ),
        migrations.AddIndex(
            model_name='assignment',
            index=models.Index(fields=['state', 'annotator', 'queue'], name='assignment_states'),
        ),
        migrations.AddConstraint(
            model_name='assignment',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'open')), fields=('annotator', 'queue'), name='one_open_a_queue'),
        ),
        migrations.AddConstraint(
            model_name='assignment',
            constraint=models.UniqueConstraint(condition=models.Q(('case', None)), fields=('item', 'annotator', 'round'), name='one_assignment_a_round'),
        ),
        migrations.AddConstraint(
            model_name='assignment',
            constraint=models.UniqueConstraint(condition=models.Q(('case__isnull', False)), fields=('case', 'annotator'), name='one_assignment_a_case'),
        ),
        migrations.AddConstraint(
            model_name='rubric',
            constraint=models.UniqueConstraint(fields=('project', 'version'), name='one_rubric_a_version'),
        ),
        migrations.AddConstraint(
            model_name='round',
            constraint=models.UniqueConstraint(fields=('project', 'kind', 'number'), name='one_round_a_number'),
        ),
        migrations.AddIndex(
            model_name='goldentry',
            index=models.Index(fields=['project', 'version'], name='gold_by_version'),
        ),
        migrations.AddConstraint(
            model_name='goldentry',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('source__in', ['withdrawn', 'excluded']), ('value', '')), models.Q(models.Q(('value', ''), _negated=True), models.Q(('source__in', ['withdrawn', 'excluded']), _negated=True)), _connector='OR'), name='gold_has_a_value'),
        ),
    ]
