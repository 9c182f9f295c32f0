from django.db import migrations


def demote(apps, schema_editor):
    apps.get_model("auth", "User").objects.filter(username="demo-owner", password__startswith="!").update(
        is_superuser=False
    )


class Migration(migrations.Migration):
    dependencies = [("labeller", "0002_what_an_export_carries")]
    operations = [migrations.RunPython(demote, migrations.RunPython.noop)]
