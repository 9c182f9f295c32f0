"""One attempt at one chat completion. Retrying is the run's business, since it keeps retry times in the database."""

import ssl
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai

from judging.provider.dialects import refused_parameter, with_refused_value, without_refused
from judging.provider.replies import MAX_MESSAGE_LENGTH, Completion, Failure, Fault, classify
from judging.provider.transport import BoundedClient, ReplyTooLargeError
from judging.request_parts import as_sent

PLACEHOLDER_KEY = "no-key"
CONNECT_SECONDS = 10.0
SHORTEST_SECRET = 8
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
)
_OWN_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}


@dataclass(frozen=True)
class Attempt:
    """`sent` is the request that really went out, once the parameters in `refused` were dropped or renamed."""

    sent: dict[str, Any]
    result: Completion | Failure
    seconds: float
    refused: frozenset[str]


@cache
def certificates() -> ssl.SSLContext:
    """Reading them is most of what it costs to make a client."""
    return httpx2.create_ssl_context()


class Provider:
    """An OpenAI-compatible endpoint. Safe to share between threads; get one from `provider_for`."""

    def __init__(self, base_url: str, key: str, timeout: float) -> None:
        self._key = key or PLACEHOLDER_KEY
        self._timeout = timeout
        self.sdk = openai.OpenAI(
            base_url=base_url,
            api_key=self._key,
            max_retries=0,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            http_client=BoundedClient(
                # A redirect would let the vendor choose where this server connects.
                follow_redirects=False,
                verify=certificates(),
                event_hooks={"request": [self._keep_own_headers]},
            ),
        )
        self._create = self.sdk.chat.completions.with_raw_response.create

    def complete(
        self, request: dict[str, Any], refused: Collection[str] = (), files: Mapping[str, bytes] = {}
    ) -> Attempt:
        """Send a request, and send it again without any parameter that the model turns out to refuse.

        `files` has the bytes of its attachments.
        """
        refused = frozenset(refused)
        while True:
            sent, started = without_refused(request, refused), time.monotonic()
            result = self._send(as_sent(sent, files))
            if isinstance(result, Failure):
                if parameter := refused_parameter(result, sent):
                    refused |= {parameter}
                    continue
                result = with_refused_value(result, sent)
            return Attempt(sent, result, time.monotonic() - started, refused)

    def _send(self, request: dict[str, Any]) -> Completion | Failure:
        try:
            response = self._create(model=request["model"], messages=[], extra_body=request)
            return classify(response.status_code, self.scrub(response.text), response.headers)
        except openai.APIStatusError as error:
            return classify(error.status_code, self.scrub(error.response.text), error.response.headers)
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            return self.failure_of(error, self._timeout)
        except UnicodeEncodeError:
            return Failure(Fault.REJECTED, "the item holds characters that cannot be sent as UTF-8")

    def failure_of(self, error: Exception, seconds: float) -> Failure:
        """What a request that got no HTTP response within `seconds` comes to."""
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        served = not isinstance(cause, _NEVER_SENT)
        if isinstance(cause, ReplyTooLargeError):
            return Failure(Fault.NOT_A_COMPLETION, str(cause), served=True)
        if isinstance(cause, httpx2.TimeoutException) and served:
            return Failure(Fault.TIMEOUT, f"no whole reply in {seconds:g} s", served=True)
        return Failure(
            Fault.UNREACHABLE, self.scrub(f"{self.sdk.base_url}: {cause or error}")[:MAX_MESSAGE_LENGTH], served=served
        )

    def _keep_own_headers(self, request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables, which are not meant for whichever server this is."""
        for name in {name.lower() for name in request.headers} - _OWN_HEADERS:
            if not name.startswith("x-stainless-"):  # The SDK reads these back to learn how to hand over the reply.
                del request.headers[name]
        request.headers["Authorization"] = f"Bearer {self._key}"

    def scrub(self, text: str) -> str:
        """Vendors quote a wrong key back, and what they say is stored and shown."""
        return text.replace(self._key, "[key]") if len(self._key) >= SHORTEST_SECRET else text


@lru_cache(maxsize=32)
def provider_for(base_url: str, key: str, timeout: float) -> Provider:
    """One client for each endpoint: it keeps its connections open."""
    return Provider(base_url, key, timeout)
