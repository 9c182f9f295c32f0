"""Setting up endpoints, and keeping their keys."""

import base64
import os
import re
from importlib import import_module
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils.crypto import salted_hmac

from judging.models import Connection, Endpoint
from judging.models.endpoints import MAX_CONCURRENCY
from labeller.errors import InvalidInput

# Vendor: its base URL, and the variable in which its key is usually kept.
PRESETS = {
    "OpenAI": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "Anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "Gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "OpenRouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "Groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "Together": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "Ollama": ("http://localhost:11434/v1", ""),
    "LM Studio": ("http://localhost:1234/v1", ""),
    "vLLM": ("http://localhost:8001/v1", ""),
    "llama.cpp": ("http://localhost:8080/v1", ""),
}
PRESET_HINTS = {"vLLM": "vLLM's usual port, 8000, is Adjudica's too. Start it with --port 8001."}
MAX_TIMEOUT = 3600
_KEY = re.compile(r"[!-~]*")
KeyHolder = Endpoint | Connection


def preset_named(name: str) -> tuple[str, str]:
    base_url, key_env = PRESETS[name]
    return base_url.replace("//localhost:", f"//{settings.ADJUDICA_MODEL_HOST}:"), key_env


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and _KEY.fullmatch(url))
    except ValueError:
        return False


def checked_base_url(url: str) -> str:
    """A base URL without the path that the SDK adds to it."""
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    if not is_web_address(url) or len(url) > 500:
        raise InvalidInput(
            "A base URL starts with http:// or https://, such as https://api.openai.com/v1.", code="bad_url"
        )
    parts = urlsplit(url)
    if "api-version" in parts.query or "/openai/deployments" in parts.path:
        raise InvalidInput(
            f"For Azure, use https://{parts.hostname}/openai/v1, which needs no api-version, "
            "and give the deployment's name as the model."
        )
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InvalidInput(
            "A base URL is shown on pages, so it takes no password or query. Give the key separately.",
            code="password_in_url",
        )
    return url


def save_endpoint(
    *, endpoint: Endpoint, name: str, base_url: str, key_env: str, key: str | None, concurrency: int, timeout: float
) -> Endpoint:
    """Create or change an endpoint. A `key` of None keeps the pasted one, unless a variable takes its place."""
    base_url = checked_base_url(base_url)
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InvalidInput(
            f"Concurrency is the number of calls at once: 1 to {MAX_CONCURRENCY}.", code="bad_concurrency"
        )
    if not 0 < timeout <= MAX_TIMEOUT:
        raise InvalidInput(f"A call's time limit is more than 0 and at most {MAX_TIMEOUT} seconds.")
    moved = urlsplit(base_url).netloc != urlsplit(endpoint.base_url).netloc
    take_key(endpoint, key_env=key_env, key=key, moved=moved)
    if base_url != endpoint.base_url:
        endpoint.refused, endpoint.excess = {}, {}
    endpoint.name, endpoint.base_url = name, base_url
    endpoint.concurrency, endpoint.timeout = concurrency, timeout
    endpoint.window = endpoint.paused_until = None
    try:
        with transaction.atomic():
            endpoint.save()
    except IntegrityError as error:
        raise InvalidInput(f"An endpoint named {name!r} exists already. Choose another name.") from error
    return endpoint


def take_key(holder: KeyHolder, *, key_env: str, key: str | None, moved: bool) -> None:
    """Give it a variable's name or a pasted key, unsaved. `moved` says that its address is now another server's."""
    if not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]{0,99})?", key_env):
        raise InvalidInput(
            "Give the name of the variable that holds the key, such as OPENAI_API_KEY, not the key itself.",
            code="key_as_variable",
        )
    if key and key_env:
        raise InvalidInput("Paste a key or name a variable, not both.")
    if moved and holder.sealed_key and key is None and not key_env:
        raise InvalidInput(
            "The stored key was given for another server. Paste the key for this one, or remove it.",
            code="key_for_other_server",
        )
    if key is not None or key_env:
        holder.sealed_key = _cipher().encrypt(_checked_key(key).encode()).decode() if key else ""
    holder.key_env = key_env


def endpoint_at(*, base_url: str, key_env: str = "", concurrency: int | None = None) -> Endpoint:
    """The endpoint with this URL and key, made if there is none, so that its judges share one limit."""
    base_url = checked_base_url(base_url)
    endpoint = Endpoint.objects.filter(base_url=base_url, key_env=key_env).order_by("pk").first() or Endpoint()
    if endpoint.pk and concurrency in (None, endpoint.concurrency):
        return endpoint
    return save_endpoint(
        endpoint=endpoint,
        name=endpoint.name or free_name(urlsplit(base_url).netloc[:90]),
        base_url=base_url,
        key_env=key_env,
        key=None,
        concurrency=endpoint.concurrency if concurrency is None else concurrency,
        timeout=endpoint.timeout,
    )


def delete_endpoint(*, endpoint: Endpoint) -> None:
    if endpoint.versions.exists():
        raise InvalidInput("Judges and their runs name this endpoint, so it stays. You can remove its key instead.")
    endpoint.delete()


def key_of(endpoint: KeyHolder) -> str:
    """The key to call with: empty for an endpoint that needs none."""
    if endpoint.key_env:
        if not os.environ.get(endpoint.key_env, "").strip():
            raise InvalidInput(
                f"The variable {endpoint.key_env}, which should hold the key for {endpoint.name}, is not set. "
                "Set it in the environment or in .env, and start Adjudica again."
            )
        return _checked_key(os.environ[endpoint.key_env])
    try:
        return _cipher().decrypt(endpoint.sealed_key).decode() if endpoint.sealed_key else ""
    except InvalidToken as error:
        raise InvalidInput(
            f"The key for {endpoint.name} was stored under another secret key than this site's. Paste it again."
        ) from error


def key_status(endpoint: KeyHolder) -> tuple[str, bool]:
    """Where the key comes from, and whether this process can get it."""
    source = endpoint.key_env or ("Pasted, stored encrypted" if endpoint.sealed_key else "None")
    try:
        key_of(endpoint)
    except InvalidInput:
        return source, False
    return source, True


def _checked_key(key: str) -> str:
    if not _KEY.fullmatch(key.strip()):
        raise InvalidInput("The API key holds a space or a character that no key has. Copy it again.", code="bad_key")
    return key.strip()


def free_name(stem: str) -> str:
    taken = set(Endpoint.objects.values_list("name", flat=True))
    return next(name for name in (stem, *(f"{stem} ({n + 2})" for n in range(len(taken)))) if name not in taken)


def with_unreadable_keys() -> list[str]:
    """The names of the endpoints and connections whose key must be pasted again."""
    pasted: list[KeyHolder] = [*Endpoint.objects.exclude(sealed_key="").order_by("name")]
    pasted += Connection.objects.exclude(sealed_key="").select_related("project").order_by("pk")
    return [endpoint.name for endpoint in pasted if not key_status(endpoint)[1]]


def resealed(sealed_key: str, old_sealing_key: str) -> str:
    """Another site's pasted key, encrypted for this one. One that was unreadable there stays so."""
    try:
        return _cipher().encrypt(Fernet(old_sealing_key).decrypt(sealed_key)).decode()
    except InvalidToken:
        return sealed_key


def _cipher() -> Fernet:
    """Its key follows from the site's secret key, and is never written anywhere."""
    return Fernet(base64.urlsafe_b64encode(salted_hmac("pasted endpoint keys", "", algorithm="sha256").digest()))


def load_sdk() -> None:
    """The SDK, certificates and the price list are slow to load, which a site can do before anything needs them."""
    if Endpoint.objects.exists():
        import_module("openai.resources.chat")
        import_module("judging.provider.client").certificates()
    if Endpoint.objects.filter(base_url__startswith="https://").exists():
        import_module("genai_prices.data")
