from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('labeller', '0006_conversations'),
    ]

    operations = [
        migrations.AddField(
            model_name='apitoken',
            name='automation',
            field=models.BooleanField(db_default=False, default=False, help_text='It is never asked to label.'),
        ),
    ]
