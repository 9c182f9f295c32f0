"""The limits on size and time that hold for every HTTP reply, whatever its status."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import httpx2
import openai

MAX_REPLY_BYTES = 8 * 2**20
MAX_ERROR_BYTES = 2**20
# For sending or fetching a batch's file.
TRANSFER_SECONDS = 1800.0
# The client's own time-outs say more about the cause, so they get to fire first.
GRACE_SECONDS = 0.5
# The body is handed over unpacked, and is read as UTF-8 whatever the server calls it.
_OF_THE_WIRE = (b"content-encoding", b"content-type")


class ReplyTooLargeError(httpx2.HTTPError):
    pass


class BoundedClient(openai.DefaultHttpxClient):
    """The SDK reads an error's body whole, and its time-out is for each read, so a reply that drips would never end.

    Here the read time-out is for the whole exchange. Only a batch's file is handed over unread.
    """

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        uploading = request.method == "POST" and request.url.path.endswith("/files")
        seconds = TRANSFER_SECONDS if uploading else request.extensions["timeout"]["read"]
        deadline, reply = time.monotonic() + seconds, Future[httpx2.Response]()

        def fetch() -> None:
            try:
                reply.set_result(self._fetch(request, options, deadline))
            except Exception as error:
                reply.set_exception(error)

        # A thread, because nothing else ends the wait for headers that drip.
        threading.Thread(target=fetch, daemon=True).start()
        try:
            return reply.result(seconds + GRACE_SECONDS)
        except TimeoutError as error:
            raise httpx2.ReadTimeout("deadline") from error

    def _fetch(self, request: httpx2.Request, options: dict[str, Any], deadline: float) -> httpx2.Response:
        response = super().send(request, **options | {"stream": True})
        if response.is_success and request.url.path.endswith("/content"):
            return response
        limit = MAX_REPLY_BYTES if response.is_success else MAX_ERROR_BYTES
        try:
            body = b"".join(until(response.iter_bytes(), deadline=deadline, size=limit))
        finally:
            response.close()
        if len(body) > limit and response.is_success:
            raise ReplyTooLargeError(f"it was larger than {limit >> 20} MB")
        headers = [pair for pair in response.headers.raw if pair[0].lower() not in _OF_THE_WIRE]
        return httpx2.Response(response.status_code, headers=headers, content=body[:limit], request=request)


def until(pieces: Iterator[bytes], *, deadline: float, size: int) -> Iterator[bytes]:
    """The pieces of a body, ending with the one that passes `size`."""
    for piece in pieces:
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("deadline")
        yield piece
        if (size := size - len(piece)) < 0:
            return
