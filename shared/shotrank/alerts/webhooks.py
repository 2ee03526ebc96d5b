"""One signed POST, as Standard Webhooks says.

Any part of a webhook's URL but its host may be a secret, so no message here quotes one.
"""

import asyncio
import base64
import hmac
import logging
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

import httpx

from shotrank.credentials import without_user
from shotrank.errors import ShotrankError
from shotrank.settings import Settings
from shotrank.sources.opening import asked_pause_s
from shotrank.store.outbox import Letter

_PREFIX = "whsec_"
_KEY_BYTES = range(24, 65)

_tls = cache(httpx.create_ssl_context)
_is_posting = ContextVar("is_posting", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _is_posting.get())  # It logs whole URLs.


@dataclass(frozen=True)
class Refusal:
    """Why a letter was not delivered.

    Attributes:
        pause_s: How long the receiver asked to be left alone.
        is_final: It wants no further try.
    """

    cause: str
    pause_s: float = 0
    is_final: bool = False


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        text = secret.removeprefix(_PREFIX).rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        if secret.startswith(_PREFIX) and len(key) in _KEY_BYTES:
            return key
    raise ShotrankError(
        f"A secret is {_PREFIX} and then 24 to 64 bytes in base64. Give none to have one made."
    )


def origin(webhook: str) -> str:
    """Check a webhook, and return all that may be shown of it: its scheme, host and port."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(webhook)
        # The two differ where a parser would take a part of the password for the host.
        is_plain = url.netloc == httpx.URL(without_user(webhook)).netloc and b"%" not in url.netloc
        if url.scheme in ("http", "https") and url.host and is_plain and (url.port or 0) < 2**16:
            return f"{url.scheme}://{url.netloc.decode()}"
    raise ShotrankError(
        "The webhook is not an http or https URL with a valid host and port. "
        "In a password or a path, write @ as %40; in a password, / as %2F, ? as %3F and # as %23."
    )


def is_on(url: str, hosts: Iterable[str]) -> bool:
    """The URL is read by the parser that will request it, so the two cannot disagree."""
    parsed = httpx.URL(url)
    return parsed.scheme in ("http", "https") and parsed.netloc.decode() in map(str.lower, hosts)


def post(letter: Letter, settings: Settings) -> Refusal | None:
    """Try once. Call this on a thread that has no event loop."""
    if letter.fenced and not is_on(letter.url, settings.alert_hosts):
        return Refusal("The rule was added over HTTP, and its host is not in SHOTRANK_ALERT_HOSTS.")
    try:
        # httpx limits only each read, so a receiver that drips its answer would never be left.
        response = asyncio.run(asyncio.wait_for(_exchange(letter), settings.alert_timeout_s))
    except TimeoutError:
        return Refusal(f"The receiver did not answer within {settings.alert_timeout_s:g} s.")
    except httpx.ConnectError as error:
        return Refusal(f"Cannot connect to the receiver: {error}")
    except Exception as error:  # Its text may quote what the receiver echoed.
        return Refusal(f"The exchange with the receiver broke off: {type(error).__name__}.")
    if response.is_success:
        return None
    status = response.status_code
    cause = f"The receiver answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    cause += ". Redirects are not followed." if response.has_redirect_location else "."
    return Refusal(cause, asked_pause_s(response.headers), is_final=status == httpx.codes.GONE)


async def _exchange(letter: Letter) -> httpx.Response:
    """The answer's body is left unread."""
    _is_posting.set(True)
    now = str(int(time.time()))
    signed = f"{letter.id}.{now}.{letter.body}".encode()
    signature = hmac.digest(signing_key(letter.secret), signed, "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "shotrank",
        "webhook-id": letter.id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    async with (
        httpx.AsyncClient(verify=_tls(), timeout=None, follow_redirects=False) as client,
        client.stream("POST", letter.url, content=letter.body, headers=headers) as response,
    ):
        return response
