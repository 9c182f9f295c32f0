import django.db.models.deletion
from django.db import migrations, models


def link_imports(apps, schema_editor):
    """An import's gold was known by its reason alone."""
    entries = apps.get_model("labeller", "GoldEntry").objects
    for pk, project in apps.get_model("labeller", "Import").objects.values_list("pk", "project"):
        entries.filter(project=project, ruling=None, reason=f"Import {pk}").update(source_import=pk)
    # PostgreSQL alters no table that has checks pending.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):

    dependencies = [
        ('labeller', '0003_demote_demo_owner'),
    ]

    operations = [
        migrations.AddField(
            model_name='goldentry',
            name='source_import',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='gold_entries', to='labeller.import'),
        ),
        migrations.RunPython(link_imports, migrations.RunPython.noop),
    ]
