import django.db.models.deletion
import labeller.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("judging", "0005_tables_for_keys")]
    operations = [
        migrations.RenameModel("Bars", "Thresholds"),
        migrations.RenameModel("Look", "HoldoutEvaluation"),
        migrations.RenameField("run", "turn", "fencing_token"),
        migrations.RenameField("run", "strikes", "consecutive_failures"),
        migrations.RenameField("batch", "turn", "fencing_token"),
        migrations.RenameField("batch", "strikes", "consecutive_failures"),
        migrations.RenameField("recalibration", "rung_at", "enqueued_at"),
        migrations.AlterField(
            model_name='call',
            name='reason',
            field=labeller.fields.AnyTextField(blank=True, help_text='It names positions as they were shown.'),
        ),
        migrations.AlterField(
            model_name='holdoutevaluation',
            name='run',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='holdout_evaluations', to='judging.run'),
        ),
        migrations.AlterField(
            model_name='run',
            name='parent',
            field=models.ForeignKey(help_text="For a member's run.", null=True, on_delete=django.db.models.deletion.CASCADE, related_name='children', to='judging.run'),
        ),
    ]
