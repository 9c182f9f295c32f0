"""A browser that is far from its server. `python far.py SCRIPT [ARGUMENTS]...` runs a peer's script with one.

It imports nothing of this project, since a peer's script has an environment of its own.
"""

import runpy
import sys
from typing import Any

ROUND_TRIP_MS = 150


def delay_requests(devtools: Any) -> None:
    """Chromium then holds back each reply until a round trip has passed."""
    unlimited = {"downloadThroughput": -1, "uploadThroughput": -1}
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", {"offline": False, "latency": ROUND_TRIP_MS, **unlimited})


def run_far(script: str) -> None:
    """Each script opens a DevTools session on its page, to count bytes. The delay is set through that."""
    from playwright.sync_api import BrowserContext

    open_session = BrowserContext.new_cdp_session

    def open_delayed_session(context: BrowserContext, page: Any) -> Any:
        devtools = open_session(context, page)
        delay_requests(devtools)
        return devtools

    BrowserContext.new_cdp_session = open_delayed_session  # type: ignore[assignment]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    del sys.argv[0]
    run_far(sys.argv[0])
