"""Backups of format 1 may carry what pasted keys were encrypted under, so the keys move under another."""

import base64
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken
from django.db import migrations
from django.utils.crypto import salted_hmac


def cipher(salt):
    return Fernet(base64.urlsafe_b64encode(salted_hmac(salt, "", algorithm="sha256").digest()))


def reseal(apps, schema_editor):
    for endpoint in apps.get_model("judging", "Endpoint").objects.exclude(sealed_key=""):
        # One that was stored under another secret key stays unreadable, and is asked for again.
        with suppress(InvalidToken):
            key = cipher("endpoint keys").decrypt(endpoint.sealed_key)
            endpoint.sealed_key = cipher("pasted endpoint keys").encrypt(key).decode()
            endpoint.save(update_fields=["sealed_key"])


class Migration(migrations.Migration):
    dependencies = [("judging", "0001_initial")]
    operations = [migrations.RunPython(reseal, migrations.RunPython.noop)]
