import django.db.models.deletion
import labeller.fields
from django.db import migrations, models


def fill_tables(apps, schema_editor):
    """Members and examples were primary keys inside JSON."""
    Example, Membership = apps.get_model("judging", "Example"), apps.get_model("judging", "Membership")
    items = apps.get_model("labeller", "Item").objects
    for version in apps.get_model("judging", "JudgeVersion").objects.all():
        for one in version.examples:
            if items.filter(pk=one["item"]).exists():
                Example.objects.create(version=version, item_id=one["item"], label=one["label"], reason=one["reason"])
        if members := version.options.get("members"):
            for member in members:
                Membership.objects.create(ensemble=version, member_id=member)
            version.options = {}
            version.save(update_fields=["options"])
    # PostgreSQL alters no table that has checks pending.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):

    dependencies = [
        ('judging', '0004_cut_prompts_and_refusals'),
        ('labeller', '0004_tables_for_keys'),
    ]

    operations = [
        migrations.CreateModel(
            name='Example',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('label', models.CharField(max_length=60)),
                ('reason', labeller.fields.AnyTextField(blank=True)),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.AddField(
            model_name='exchange',
            name='evicted',
            field=models.BooleanField(default=False, help_text='It has left the cache, and its messages are gone.'),
        ),
        migrations.AlterField(
            model_name='call',
            name='prompt_words',
            field=models.PositiveIntegerField(help_text='The size of what was sent.', null=True),
        ),
        migrations.AlterField(
            model_name='judgeversion',
            name='kind',
            field=models.CharField(help_text='The name of a module in judging.kinds.', max_length=16),
        ),
        migrations.AlterField(
            model_name='judgeversion',
            name='options',
            field=labeller.fields.AnyJSONField(default=dict, help_text="What only its kind needs, such as a mock's parameters."),
        ),
        migrations.AddIndex(
            model_name='exchange',
            index=models.Index(condition=models.Q(('evicted', False)), fields=['call'], name='exchanges_in_the_cache'),
        ),
        migrations.AddField(
            model_name='example',
            name='item',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='examples', to='labeller.item'),
        ),
        migrations.AddField(
            model_name='example',
            name='version',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='example_rows', to='judging.judgeversion'),
        ),
        migrations.AddField(
            model_name='membership',
            name='ensemble',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='judging.judgeversion'),
        ),
        migrations.AddField(
            model_name='membership',
            name='member',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='member_of', to='judging.judgeversion'),
        ),
        migrations.AddConstraint(
            model_name='example',
            constraint=models.UniqueConstraint(fields=('version', 'item'), name='one_example_an_item'),
        ),
        migrations.AddConstraint(
            model_name='membership',
            constraint=models.UniqueConstraint(fields=('ensemble', 'member'), name='one_membership_a_member'),
        ),
        migrations.RunPython(fill_tables, migrations.RunPython.noop),
        migrations.RemoveField(
            model_name='judgeversion',
            name='examples',
        ),
    ]
