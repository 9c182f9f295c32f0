"""What judges did belongs to each project's one dimension, whose id is the project's."""

import django.db.models.deletion
from django.db import migrations, models

import labeller.fields

CASCADE = django.db.models.deletion.CASCADE
GAINING = ("call", "example", "recalibration", "relabelling")


def move_to_dimensions(apps, schema_editor):
    of_run = "(SELECT project_id FROM judging_run WHERE id = run_id)"
    for sql in (
        """INSERT INTO judging_pin (run_id, dimension_id, rubric_id, name, gold_version)
            SELECT id, project_id, rubric_id, 'overall', gold_version FROM judging_run""",
        # A judge that was written for the one question keeps to it when others are added.
        """INSERT INTO judging_limit (version_id, dimension_id) SELECT v.id, j.project_id
            FROM judging_judgeversion v JOIN judging_judge j ON j.id = v.judge_id
            WHERE v.prompt <> '' OR v.parser = 'markers' OR v.reply_format IN ('markers', 'own')""",
        "UPDATE judging_example SET dimension_id = (SELECT project_id FROM labeller_item WHERE id = item_id)",
        *(f"UPDATE judging_{table} SET dimension_id = {of_run}" for table in ("call", "recalibration", "relabelling")),
    ):
        schema_editor.execute(sql)
    schema_editor.connection.check_constraints()


def dimension_key(model="", **options):
    return models.ForeignKey(on_delete=CASCADE, related_name="+", to="labeller.dimension", db_index=model != "call", **options)


def unique(name, *fields):
    return models.UniqueConstraint(fields=fields, name=name)


def primary_key():
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("judging", "0006_usual_words"), ("labeller", "0005_dimensions")]

    operations = [
        migrations.CreateModel(
            "Pin",
            [
                ("id", primary_key()),
                ("run", models.ForeignKey(db_index=False, on_delete=CASCADE, related_name="pins", to="judging.run")),
                ("dimension", dimension_key()),
                ("rubric", models.ForeignKey(on_delete=CASCADE, related_name="+", to="labeller.rubric")),
                ("name", labeller.fields.AnyTextField(help_text="The dimension's, which is its key in a reply.")),
                ("gold_version", models.PositiveBigIntegerField()),
            ],
            options={"ordering": ["dimension_id"], "constraints": [unique("one_pin_a_dimension", "run", "dimension")]},
        ),
        migrations.CreateModel(
            "Limit",
            [
                ("id", primary_key()),
                ("version", models.ForeignKey(db_index=False, on_delete=CASCADE, related_name="limits", to="judging.judgeversion")),
                ("dimension", dimension_key()),
            ],
            options={"ordering": ["dimension_id"], "constraints": [unique("one_limit_a_dimension", "version", "dimension")]},
        ),
        *(migrations.AddField(model, "dimension", dimension_key(model, null=True)) for model in GAINING),
        migrations.RunPython(move_to_dimensions),
        *(migrations.AlterField(model, "dimension", dimension_key(model)) for model in GAINING),
        migrations.RemoveField("run", "rubric"),
        migrations.RemoveField("run", "gold_version"),
        migrations.AddField("call", "follows", models.BooleanField(default=False)),
        migrations.AlterField(
            "call",
            "state",
            models.CharField(
                choices=[(state, state.capitalize()) for state in ("pending", "leased", "batched", "waiting", "done")],
                default="pending",
                max_length=8,
            ),
        ),
        migrations.RemoveConstraint("call", "one_call_a_showing"),
        migrations.AddConstraint("call", unique("one_call_a_showing", "run", "item", "order", "repeat", "variant", "dimension")),
        migrations.RemoveConstraint("example", "one_example_an_item"),
        migrations.AddConstraint("example", unique("one_example_an_item", "version", "item", "dimension")),
        migrations.AlterField("recalibration", "run", models.ForeignKey(on_delete=CASCADE, related_name="recalibrations", to="judging.run")),
        migrations.AddConstraint("recalibration", unique("one_recalibration_a_dimension", "run", "dimension")),
        migrations.RenameField("thresholds", "project", "dimension"),
        migrations.AlterField("thresholds", "dimension", models.OneToOneField(on_delete=CASCADE, related_name="+", to="labeller.dimension")),
    ]
