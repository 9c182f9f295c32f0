"""Each project gets one dimension, with the project's own id, which takes over its scale, rubrics, rounds and gold."""

import django.db.models.deletion
from django.core.management.color import no_style
from django.db import migrations, models

import labeller.fields

CASCADE = django.db.models.deletion.CASCADE
SOURCES = [
    (source, source.capitalize())
    for source in ("imported", "unanimous", "majority", "median", "single", "adjudicated", "corrected", "withdrawn", "excluded")
]
STATE = "gold, gold_source, original_gold, upheld, state, label_count, offered, round_id"


def one_dimension_each(apps, schema_editor):
    schema_editor.execute(
        """INSERT INTO labeller_dimension (id, project_id, name, labels, ordinal, optional, gold_rule, spread,
                gold_version, retired)
            SELECT id, id, 'overall', labels, ordinal, FALSE, gold_rule, 0, gold_version, FALSE FROM labeller_project"""
    )
    connection = schema_editor.connection
    for sql in connection.ops.sequence_reset_sql(no_style(), [apps.get_model("labeller", "Dimension")]):
        schema_editor.execute(sql)
    connection.check_constraints()


def move_to_dimensions(apps, schema_editor):
    of_round = "(SELECT dimension_id FROM labeller_round WHERE id = round_id)"
    for sql in (
        f"""INSERT INTO labeller_itemstate (item_id, dimension_id, {STATE}) SELECT id, project_id, {STATE}
            FROM labeller_item WHERE gold_source <> '' OR original_gold <> '' OR upheld OR state <> 'waiting'
                OR label_count > 0 OR NOT offered OR round_id IS NOT NULL""",
        "UPDATE labeller_item SET holders = '' WHERE NOT offered",
        f"UPDATE labeller_label SET dimension_id = {of_round}",
        "UPDATE labeller_case SET dimension_id = project_id",
        "UPDATE labeller_exposure SET through = (SELECT project_id FROM labeller_annotator WHERE id = annotator_id)",
        f"UPDATE labeller_assignment SET asks = ',' || {of_round} || ':' || round_id || ',' WHERE case_id IS NULL",
    ):
        schema_editor.execute(sql)
    for record in apps.get_model("labeller", "Import").objects.filter(state="settling"):
        record.dimension_ids = [record.project_id]
        record.save(update_fields=["dimension_ids"])
    schema_editor.connection.check_constraints()


def dimension_key(related_name, **options):
    return models.ForeignKey(on_delete=CASCADE, related_name=related_name, to="labeller.dimension", **options)


def repointed(model, related_name, **options):
    return [
        migrations.RenameField(model, "project", "dimension"),
        migrations.AlterField(model, "dimension", dimension_key(related_name, **options)),
    ]


def unique(model, name, *fields, **options):
    return migrations.AddConstraint(model, models.UniqueConstraint(fields=fields, name=name, **options))


def primary_key():
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("labeller", "0004_tables_for_keys")]

    operations = [
        migrations.CreateModel(
            "Dimension",
            [
                ("id", primary_key()),
                ("project", models.ForeignKey(db_index=False, on_delete=CASCADE, to="labeller.project")),
                ("name", labeller.fields.AnyTextField(default="overall")),
                ("labels", labeller.fields.AnyJSONField()),
                ("ordinal", models.BooleanField(default=False)),
                ("optional", models.BooleanField(default=False, help_text="Whether people may answer 'not applicable'.")),
                (
                    "gold_rule",
                    models.CharField(
                        choices=[
                            ("majority", "A strict majority makes gold"),
                            ("unanimous", "Only unanimity makes gold"),
                            ("median", "The median makes gold"),
                        ],
                        default="majority",
                        max_length=16,
                    ),
                ),
                ("spread", models.PositiveSmallIntegerField(default=0, help_text="Under the median, the most points between labels.")),
                ("gold_version", models.PositiveBigIntegerField(default=0)),
                ("retired", models.BooleanField(default=False)),
                ("source_import", models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="dimensions", to="labeller.import")),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("project", "name"), name="one_dimension_a_name")]},
        ),
        migrations.RunPython(one_dimension_each),
        migrations.RemoveConstraint("rubric", "one_rubric_a_version"),
        migrations.RemoveConstraint("round", "one_round_a_number"),
        migrations.RemoveConstraint("goldname", "one_version_a_name"),
        migrations.RemoveIndex("goldentry", "gold_by_version"),
        *repointed("rubric", "rubrics"),
        *repointed("round", "rounds"),
        *repointed("goldname", "gold_names"),
        *repointed("goldentry", "gold_entries", db_index=False),
        migrations.AlterField("goldentry", "source", models.CharField(choices=SOURCES, max_length=16)),
        unique("rubric", "one_rubric_a_version", "dimension", "version"),
        unique("round", "one_round_a_number", "dimension", "kind", "number"),
        unique("goldname", "one_version_a_name", "dimension", "name"),
        migrations.AddIndex("goldentry", models.Index(fields=["dimension", "version"], name="gold_by_version")),
        migrations.CreateModel(
            "ItemState",
            [
                ("id", primary_key()),
                ("item", models.ForeignKey(db_index=False, on_delete=CASCADE, related_name="states", to="labeller.item")),
                ("dimension", dimension_key("states")),
                ("gold", models.CharField(blank=True, db_default="", max_length=60)),
                ("gold_source", models.CharField(blank=True, choices=SOURCES, db_default="", max_length=16)),
                ("original_gold", models.CharField(blank=True, db_default="", help_text="Its gold before a judge prompted a change there.", max_length=60)),
                ("upheld", models.BooleanField(db_default=False, help_text="A ruling there let its gold stand.")),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Needs labels"), ("agreed", "Annotators agree"), ("conflict", "Annotators differ"), ("not-applicable", "Not applicable")],
                        db_default="waiting",
                        max_length=16,
                    ),
                ),
                ("label_count", models.PositiveIntegerField(db_default=0)),
                ("offered", models.BooleanField(db_default=True, help_text="Whether a place is free for another annotator.")),
                ("round", models.ForeignKey(db_index=False, help_text="Null until first touched.", null=True, on_delete=CASCADE, related_name="+", to="labeller.round")),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("item", "dimension"), name="one_state_a_dimension")]},
        ),
        migrations.AddField("label", "dimension", dimension_key("given", db_index=False, null=True)),
        migrations.AddField("case", "dimension", dimension_key("cases", db_index=False, null=True)),
        migrations.AddField("assignment", "asks", models.TextField(blank=True, help_text="Each dimension and its round, as ',2:5,3:6,'. Empty in review.")),
        migrations.AddField("import", "dimension_ids", labeller.fields.AnyJSONField(default=list, help_text="Once published, what each staged `part` stands for.")),
        migrations.AddField("exposure", "through", models.BigIntegerField(default=0, help_text="The newest dimension when it was last shown. Later ones are blind.")),
        migrations.RunPython(move_to_dimensions),
        migrations.AlterField("label", "dimension", dimension_key("given", db_index=False)),
        migrations.AlterField("case", "dimension", dimension_key("cases", db_index=False)),
        migrations.AddIndex("label", models.Index(condition=models.Q(value="not\xa0applicable"), fields=["dimension"], name="labels_not_applicable")),
        migrations.RemoveConstraint("case", "one_open_case"),
        unique("case", "one_open_case", "item", "dimension", condition=models.Q(state="open")),
        migrations.RemoveConstraint("assignment", "one_assignment_a_round"),
        migrations.RemoveField("assignment", "round"),
        unique("assignment", "one_assignment_a_round", "item", "annotator", "asks", condition=models.Q(case=None)),
        migrations.RemoveIndex("item", "item_conflicts"),
        *(migrations.RemoveField("item", name) for name in ("gold", "gold_source", "original_gold", "upheld", "state", "label_count", "round")),
        migrations.AlterField("item", "offered", models.BooleanField(default=True, help_text="Whether a place is free on any dimension.")),
        migrations.AlterField("item", "holders", models.TextField(blank=True, help_text="Who has had it on every such dimension, as ',3,7,'.")),
        *(migrations.RemoveField("project", name) for name in ("labels", "ordinal", "gold_rule", "gold_version")),
        migrations.RemoveConstraint("stageditem", "staged_once"),
        migrations.AddField("stageditem", "part", models.PositiveSmallIntegerField(db_default=0, help_text="Which of the file's dimensions this row is of.")),
        unique("stageditem", "staged_once", "import_id", "key", "part"),
    ]
