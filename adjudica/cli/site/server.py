"""The commands that serve the site."""

import threading

import click

from adjudica.cli.common.site import on_site
from adjudica.cli.common.terminal import say


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@on_site
def serve(host: str, port: int) -> None:
    """Serve the site, with the embedded worker unless a broker is set.

    A first start prints a link that sets up the site administrator.

    \b
    Example:
      adjudica serve --port 8080
    """
    from adjudica.runtime.server import Server
    from labeller.accounts.links import set_up_link

    server = Server(host, port)
    if link := set_up_link():
        say(f"Open this link to become the site's administrator. It works once:\n  {server.url}{link}")
    server.run()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@on_site
def demo(port: int) -> None:
    """Make sample projects, then serve them and print sign-in links. It needs no key.

    \b
    Example:
      adjudica demo --port 8080
    """
    from adjudica.demo.projects import fill_main_project, make_projects
    from adjudica.runtime.server import Server
    from labeller.accounts.links import demo_link, set_up_link
    from labeller.projects.demo import opens_only_the_demo

    server = Server("127.0.0.1", port)
    people = make_projects()
    say("A model wrote the sample projects' text, and their annotators and judges are simulated.")
    for role, user in people.items():
        if opens_only_the_demo(user):
            say(f"Sign in as the {role}:\n  {server.url}{demo_link(user=user)}")
        else:
            say(f"{user.username} is used beyond the demo. For its link: adjudica reset-password {user.username}")
    if link := set_up_link():
        say(f"For your own data and models, become the site's administrator. It works once:\n  {server.url}{link}")
    # The server listens already, so a link that is opened now waits for this.
    fill_main_project()
    threading.Thread(target=_fill_other_projects, name="sample projects", daemon=True).start()
    server.run()


def _fill_other_projects() -> None:
    from django.db import connection

    from adjudica.demo.projects import fill_other_projects

    try:
        fill_other_projects()
    finally:
        connection.close()
