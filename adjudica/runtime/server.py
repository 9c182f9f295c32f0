"""The web server."""

import signal
import sys
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import BaseWSGIServer, create_server

from adjudica.runtime.request_limits import Channel, max_body
from adjudica.runtime.request_threads import start_threads
from adjudica.runtime.worker import SWITCH_SECONDS, start_embedded
from adjudica.workflows.site_lock import show_presence
from judging.deploy.places import PLACES
from labeller.accounts.links import remember_address
from labeller.errors import InvalidInput

EVERY_ADDRESS = ("0.0.0.0", "::")
# A browser keeps up to six open.
MAX_CONNECTIONS = 4000
# Left for pages and saves when every place for grading is taken.
OTHER_THREADS = 6


def _connections() -> dict[str, Any]:
    """The server's settings for as many connections as the system allows.

    Each connection may also hold a file for its request and one for its reply.
    """
    if sys.platform == "win32":
        # It has no poll, and its select takes 512 sockets.
        return {"connection_limit": 500}
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 5 * MAX_CONNECTIONS // 2
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return {"connection_limit": min(MAX_CONNECTIONS, files // 2), "asyncore_use_poll": True}


def _behind_proxy() -> dict[str, Any]:
    """Waitress drops forwarded headers unless it trusts their sender."""
    if not settings.ADJUDICA_HTTPS:
        return {}
    return {
        "trusted_proxy": settings.ADJUDICA_TRUSTED_PROXY,
        "trusted_proxy_headers": {"x-forwarded-proto", "x-forwarded-for"},
        # Otherwise a proxy that does not send the header, or is not trusted, would be redirected to itself for ever.
        "url_scheme": "https",
    }


class Server:
    """Listens from the moment it is made, so that links printed before `run` already work."""

    def __init__(self, host: str, port: int) -> None:
        sockets: dict[int, Any] = {}
        try:
            self._waitress = create_server(
                get_wsgi_application(),
                map=sockets,
                host=host,
                port=port,
                _dispatcher=start_threads(PLACES + OTHER_THREADS),
                ident="Adjudica",
                max_request_body_size=max_body(),
                **_connections(),
                **_behind_proxy(),
            )
        except (OSError, ValueError) as error:
            raise InvalidInput(
                f"Cannot listen on {host}:{port}: {error}. Choose another address with --port."
            ) from error
        for listener in sockets.values():
            if isinstance(listener, BaseWSGIServer):
                listener.channel_class = Channel
        if host not in EVERY_ADDRESS:
            settings.ALLOWED_HOSTS.append(host)
        display_host = "localhost" if host in EVERY_ADDRESS else host
        self.url = settings.ADJUDICA_URL or f"http://{display_host}:{getattr(self._waitress, 'effective_port', port)}"
        remember_address(self.url)
        show_presence()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        print(f"Adjudica is at {self.url}/ (Ctrl-C stops it)", flush=True)
        sys.setswitchinterval(SWITCH_SECONDS)
        stop_worker = start_embedded()
        try:
            self._waitress.run()
        finally:
            stop_worker()
