"""The command that serves the site."""

import click

from adjudica.cli.site import on_site
from adjudica.cli.terminal import say


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@on_site
def serve(host: str, port: int) -> None:
    """Serve the site, with the embedded worker unless a broker is set.

    A first start prints a link that sets up the site administrator.

    \b
    Example:
      adjudica serve --port 8080
    """
    from adjudica.erasure import finish_deletions
    from adjudica.server import Server
    from labeller.links import set_up_link

    server = Server(host, port)
    if link := set_up_link():
        say(f"Open this link to become the site's administrator. It works once:\n  {server.url}{link}")
    finish_deletions()
    server.run()
