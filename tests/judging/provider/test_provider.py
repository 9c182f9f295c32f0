import socket

import pytest

from judging.costs import Prices
from judging.provider.client import Provider
from judging.provider.replies import Fault
from tests.model_server import ModelServer, Response, completion, error, verdict

REQUEST = {
    "model": "m",
    "messages": [{"role": "user", "content": "Which?"}],
    "max_tokens": 2048,
    "temperature": 0,
    "response_format": {"type": "json_schema"},
}
KEY = "sk-a-long-secret"


@pytest.fixture(scope="module")
def shared():
    with ModelServer() as server:
        yield server, Provider(server.url, KEY, 20)


@pytest.fixture
def ask(shared):
    server, provider = shared

    def ask(*responses):
        server.requests.clear()
        server.queue(*responses)
        return provider.complete(REQUEST)

    ask.server = server
    return ask


def test_a_request_goes_out_exactly_as_recorded(ask):
    attempt = ask()
    assert ask.server.requests[0].body == attempt.sent == REQUEST
    assert ask.server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert (attempt.result.text, attempt.result.model) == (verdict("A"), "stub-1")


def test_an_endpoint_gets_none_of_the_openai_variables(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    with ModelServer() as server, ModelServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        Provider(server.url, "", 20).complete(REQUEST)
    assert "ambient" not in str(server.requests[0].headers)
    assert not other.requests


@pytest.mark.parametrize(
    ("response", "fault"),
    [
        (error(200), Fault.NOT_A_COMPLETION),
        (Response(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}), Fault.NOT_A_COMPLETION),
        (Response(b'{"choices": [{"mess'), Fault.NOT_A_COMPLETION),
        (Response({"choices": []}), Fault.NOT_A_COMPLETION),
        (Response({"choices": [None]}), Fault.NOT_A_COMPLETION),
        (Response(hang_up=True), Fault.UNREACHABLE),
        (error(429), Fault.RATE_LIMIT),
        (Response([{"error": {"code": 429, "message": "You exceeded your current quota"}}], 429), Fault.RATE_LIMIT),
        (error(408), Fault.TIMEOUT),
        (error(500), Fault.SERVER),
        (error(529), Fault.SERVER),
        (error(429, code="insufficient_quota"), Fault.MONEY),
        (error(402), Fault.MONEY),
        (error(401), Fault.KEY),
        (error(403), Fault.FORBIDDEN),
        (Response(b"Not Found", 404), Fault.NOT_FOUND),
        (Response(status=307, headers={"Location": "/elsewhere"}), Fault.NOT_FOUND),
        (error(400, code="context_length_exceeded", param="messages"), Fault.TOO_LONG),
        (error(400), Fault.REJECTED),
    ],
)
def test_a_failure_is_classified_and_never_retried_by_the_sdk(ask, response, fault):
    assert ask(response).result.fault is fault
    assert len(ask.server.requests) == 1


@pytest.mark.parametrize(
    ("response", "text", "ending"),
    [
        (completion(None), "", ""),
        (completion([{"type": "thinking", "text": "hm"}, {"type": "text", "text": "yes"}]), "yes", ""),
        (completion("", finish_reason="length"), "", "truncated"),
        (completion(None, refusal="I cannot."), "I cannot.", "refusal"),
        (Response({"choices": [{"finish_reason": "content_filter: PROHIBITED"}]}), "", "content_filter"),
        (error(400, "Filtered.", code="content_filter"), "Filtered.", "content_filter"),
    ],
)
def test_an_odd_completion_is_still_a_reply(ask, response, text, ending):
    result = ask(response).result
    assert (result.text, result.ending) == (text, ending)


@pytest.mark.parametrize(
    ("refusal", "gone"),
    [
        (error(400, param="max_tokens", code="unsupported_parameter"), "max_tokens"),
        (error(400, param="temperature", code="unsupported_value"), "temperature"),
        (error(400, "`temperature` is deprecated for this model."), "temperature"),
        (error(400, "json_schema is not supported"), "response_format"),
    ],
)
def test_a_refused_parameter_is_dropped_and_what_was_sent_is_recorded(ask, refusal, gone):
    attempt = ask(refusal)
    assert attempt.refused == {gone}
    assert attempt.sent == ask.server.requests[1].body
    assert gone not in attempt.sent
    assert attempt.sent.get("max_tokens", attempt.sent.get("max_completion_tokens")) == 2048


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "Retry-After": "9"}, 0.25),
        ({"Retry-After": "9"}, 9),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry-After": "soon"}, None),
    ],
)
def test_the_wait_a_vendor_asks_for_is_read(ask, headers, seconds):
    assert ask(error(429, headers=headers)).result.retry_after == seconds


def test_thinking_is_billed_and_missing_usage_is_unknown(ask):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 400}
    result = ask(completion("x", usage=usage | {"prompt_tokens_details": {"cached_tokens": 60}})).result
    assert (result.input_tokens, result.output_tokens, result.cached_tokens) == (100, 300, 60)
    assert ask(completion("x", usage=None)).result.input_tokens is None


def test_a_key_quoted_back_by_the_vendor_is_removed(ask):
    assert ask(error(401, f"Incorrect key {KEY}")).result.detail == "HTTP 401: Incorrect key [key]"


def test_a_dripping_reply_ends_at_the_deadline():
    with ModelServer(lambda request: Response(b" " * 200, drip=0.02)) as server:
        assert Provider(server.url, "", 0.3).complete(REQUEST).result.fault is Fault.TIMEOUT


def test_a_closed_port_is_unreachable():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        assert Provider(url, "", 5).complete(REQUEST).result.fault is Fault.UNREACHABLE


def test_cost_follows_the_prices():
    prices = Prices(input=0.10, output=0.50, cached_input=0.01)
    assert round(prices.cost(input_tokens=29_131, output_tokens=1_224), 4) == 0.0035
    assert round(prices.cost(input_tokens=29_131, output_tokens=80 * 2_048), 4) == 0.0848
    assert prices.cost(input_tokens=2_000_000, output_tokens=0, cached_tokens=1_000_000) == pytest.approx(0.11)
