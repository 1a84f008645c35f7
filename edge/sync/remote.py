"""A receiver as the target."""

import ipaddress
import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import msgspec
import tenacity

from edge.survey import FORMAT_VERSION
from edge.sync import wire
from edge.sync.target import TargetFault, Unreachable
from edge.sync.wire import PROTOCOL_VERSION, Chunk, Greeting, Holding, Inventory, SendAgain, SyncManifest
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 5
ANSWER_TIMEOUT_S = 120
BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=60) + tenacity.wait_random(0, 0.25)
_MAY_PASS = (408, 429, 500, 502, 503, 504)
_NO_HOPE = (401, 426, 507)


class _Refusal(msgspec.Struct):
    detail: str


@contextmanager
def open_receiver(
    address: str, token: str | None, ca: Path | None, plain_http: bool, retries: int, wait: bool
) -> Iterator["RemoteTarget"]:
    """Without `wait`, a receiver that does not answer at once is `Unreachable`."""
    url = _checked_address(address, plain_http)
    if not token or not re.fullmatch(r"[!-~]{1,500}", token):
        raise TargetFault(
            "This device's token is missing or is not a token. Make one on the receiver with "
            "`rowscout token add NAME`, save it alone in a file, and give that file as --token-file."
        )
    secure = url.scheme == "https"
    try:
        trusted = ssl.create_default_context(cafile=ca) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    except OSError as error:
        raise TargetFault(f"{ca} holds no certificate ({error}). Give --ca a PEM file.") from error
    with httpx.Client(
        base_url=url,
        headers={
            "Authorization": f"Bearer {token}",
            wire.PROTOCOL_HEADER: str(PROTOCOL_VERSION),
            wire.FORMAT_HEADER: str(FORMAT_VERSION),
        },
        verify=trusted,
        trust_env=secure and not _is_loopback(url.host),  # a proxy could read the token from plain HTTP
        follow_redirects=False,
        limits=httpx.Limits(keepalive_expiry=2),  # the receiver closes an idle connection after 5 s
        timeout=httpx.Timeout(ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
    ) as client:
        target = RemoteTarget(client, retries)
        target.greet(wait)
        yield target


class RemoteTarget:
    def __init__(self, client: httpx.Client, retries: int) -> None:
        self.name, self._client = str(client.base_url), client
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unreachable),
            stop=tenacity.stop_after_attempt(retries + 1),
            wait=BACK_OFF,
            before_sleep=_say_waiting,
            reraise=True,
        )

    def greet(self, wait: bool) -> None:
        if wait:
            self._ask(Greeting, "GET", "device")
        else:
            self._ask_once(Greeting, "GET", "device", timeout=CONNECT_TIMEOUT_S)

    def holding(self, survey_id: str) -> Holding | None:
        return self._ask(Holding | None, "GET", f"surveys/{survey_id}")

    def inventory(self, survey_id: str) -> Inventory:
        return self._ask(Inventory, "GET", f"surveys/{survey_id}/chunks")

    def put(self, survey_id: str, chunk: Chunk) -> int:
        body, path = wire.compress(chunk.content), f"surveys/{survey_id}/chunks/{chunk.info.checksum}"
        self._ask(wire.ChunkInfo, "PUT", path, content=body, headers={"Content-Type": "application/zstd"})
        return len(body)

    def commit(self, survey_id: str, manifest: SyncManifest) -> Holding:
        body, headers = msgspec.json.encode(manifest), {"Content-Type": "application/json"}
        holding = self._ask(Holding, "PUT", f"surveys/{survey_id}", content=body, headers=headers)
        if holding.stamp != manifest.digest:
            raise SendAgain("The receiver confirmed other rows than were sent.")
        return holding

    def _ask(self, answer_type: Any, method: str, path: str, **request: Any) -> Any:
        """Every request is safe to repeat."""
        return self._retrying(self._ask_once, answer_type, method, path, **request)

    def _ask_once(self, answer_type: Any, method: str, path: str, **request: Any) -> Any:
        try:
            response = self._client.request(method, f"api/{path}", **request)
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise TargetFault(
                    f"The certificate of {self.name} is not trusted ({error}). "
                    "Check this computer's clock, or give the receiver's certificate as --ca."
                ) from error
            raise Unreachable(f"{self.name} cannot be reached ({str(error) or 'no answer'}).") from error
        if not response.is_success:
            raise self._refusal(response)
        try:
            return msgspec.json.decode(response.content, type=answer_type)
        except msgspec.DecodeError as error:
            raise TargetFault(f"{self.name} does not answer as a Rowscout receiver. Check --to.") from error

    def _refusal(self, response: httpx.Response) -> RowscoutError:
        status = response.status_code
        if response.is_redirect:
            return TargetFault(
                f"{self.name} points to {response.headers.get('location')!r:.200}, and the token is never "
                "passed on. If that is the receiver, give its address as --to."
            )
        try:
            detail = msgspec.json.decode(response.content, type=_Refusal).detail[:500]
            detail = "".join(filter(str.isprintable, detail))
        except msgspec.DecodeError:
            detail = f"{status} {httpx.codes.get_reason_phrase(status)}."
        if status in (404, 405):
            return TargetFault(f"There is no Rowscout receiver at {self.name}. Check --to.")
        if status in _MAY_PASS:
            return Unreachable(f"{self.name} is not ready: {detail}")
        kind = TargetFault if status in _NO_HOPE else SendAgain if status == 409 else RowscoutError
        return kind(f"The receiver refused: {detail}")


def _checked_address(address: str, plain_http: bool) -> httpx.URL:
    advice = "Give --to an address such as https://host:8230, with no login or query in it, or a folder."
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise TargetFault(advice) from error
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise TargetFault(advice)
    if url.scheme == "http" and not plain_http and not _is_loopback(url.host):
        raise TargetFault(
            f"Anyone on the way to {url} could read the token and the surveys. "
            "Use https://, or add --plain-http on a network that you trust, such as a VPN."
        )
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _say_waiting(state: tenacity.RetryCallState) -> None:
    log.info("%s Trying again in %.1f s.", state.outcome and state.outcome.exception(), state.upcoming_sleep)
