"""Steps that the tests of accounts share."""

import re

from django.contrib.auth.models import User
from django.test import Client

PASSWORD = "plum-trellis-41"


def make_user(name, **fields):
    return User.objects.create_user(name, password=PASSWORD, **fields)


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def sign_in(name, password=PASSWORD, **request):
    return Client().post("/sign-in/", {"username": name, "password": password}, **request)


def choose(link, password=PASSWORD, client=None, **more):
    return (client or Client()).post(link, {"password": password, "again": password, **more})


def secrets_on(response):
    return re.findall(r'id="secret-\d+" value="([^"]+)"', response.text)
