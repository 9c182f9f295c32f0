import labeller.fields
from django.db import migrations, models


def preview_conversations(apps, schema_editor):
    Content = apps.get_model("labeller", "Content")
    ids = list(Content.objects.filter(turns__isnull=False).values_list("pk", flat=True))
    for start in range(0, len(ids), 200):
        rows = list(Content.objects.filter(pk__in=ids[start : start + 200]).only("turns"))
        for row in rows:
            asked = (turn["content"] for turn in row.turns or () if turn["role"] == "user" and turn["content"].strip())
            row.preview = next(asked, "")[:300] or None
        Content.objects.bulk_update(rows, ["preview"])


class Migration(migrations.Migration):

    dependencies = [
        ('labeller', '0005_dimensions'),
    ]

    operations = [
        migrations.AddField(
            model_name='content',
            name='passages',
            field=labeller.fields.AnyJSONField(help_text='For a context that came as a list.', null=True),
        ),
        migrations.AddField(
            model_name='content',
            name='preview',
            field=labeller.fields.AnyTextField(help_text="For a conversation, the user's first request.", null=True),
        ),
        migrations.AddField(
            model_name='content',
            name='shown',
            field=labeller.fields.AnyJSONField(help_text='Further columns to show, as [name, text].', null=True),
        ),
        migrations.AddField(
            model_name='content',
            name='turns_a',
            field=labeller.fields.AnyJSONField(help_text='For an answer that is more than one turn of text, its messages.', null=True),
        ),
        migrations.AddField(
            model_name='content',
            name='turns_b',
            field=labeller.fields.AnyJSONField(null=True),
        ),
        migrations.AddField(
            model_name='label',
            name='marks',
            field=labeller.fields.AnyJSONField(help_text='The places that it points to, if any.', null=True),
        ),
        migrations.AddField(
            model_name='project',
            name='grade',
            field=models.CharField(blank=True, choices=[('answer', 'The last answer'), ('conversation', 'The whole conversation')], help_text='Empty until chosen: the last answer.', max_length=16),
        ),
        migrations.AddField(
            model_name='project',
            name='shown',
            field=labeller.fields.AnyJSONField(default=list, help_text='The further columns that imports have shown, as [name, column].'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(condition=models.Q(('marks__isnull', False)), fields=['dimension'], name='labels_with_marks'),
        ),
        migrations.RunPython(preview_conversations),
    ]
