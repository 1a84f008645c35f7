"""The page's links, and their token, which lasts from night to night so that a bookmark keeps working."""

import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import ifaddr

from edge.files import replacing
from firmware_bridge.errors import RowscoutError

if TYPE_CHECKING:
    from edge.capture import RunConfig

TOKEN_FILE = ".status-token"  # not in the config, which every survey carries
# As the field guide makes them.
HOTSPOT, HOTSPOT_PROFILE = "10.42.0.1", Path("/etc/NetworkManager/system-connections/rowscout.nmconnection")
_TOKEN = re.compile(rb"[\w-]{16,200}")


def read_token(out: str) -> str | None:
    try:
        token = Path(out, TOKEN_FILE).read_bytes().strip()
    except FileNotFoundError:
        return None
    return token.decode() if _TOKEN.fullmatch(token) else None


def make_token(out: str) -> str:
    token = secrets.token_urlsafe(16)
    with replacing(Path(out, TOKEN_FILE)) as draft:
        draft.touch(0o600)
        draft.write_text(token + "\n", encoding="ascii")
    return token


def links(host: str, port: int, token: str) -> list[str]:
    """The page's links: one for each network that it can be reached from."""
    hosts = reachable_hosts(host)
    hosts = hosts[1:] or hosts
    # The hotspot is up only in the field.
    if host == "0.0.0.0" and os.path.lexists(HOTSPOT_PROFILE) and HOTSPOT not in hosts:
        hosts.append(HOTSPOT)
    return [f"http://{each}:{port}/?token={token}" for each in hosts]


def existing_links(config: "RunConfig", root: Path = Path("/")) -> list[str]:
    if config.status_page is None:
        raise RowscoutError("The status page is off. Run: sudo rowscout service install --page")
    try:
        token = read_token(str(root / Path(config.out).absolute().relative_to("/")))
    except PermissionError as error:
        raise RowscoutError("The token is private. Run: sudo rowscout service link") from error
    if token is None:
        raise RowscoutError(
            "The page gets its token when it first runs. Run: sudo systemctl restart rowscout"
        )
    return links(config.status_page.host, config.status_page.port, token)


def reachable_hosts(listening_on: str) -> list[str]:
    """A server's addresses as they stand in a link, with the one for this computer first."""
    if listening_on not in ("0.0.0.0", "::"):
        return [f"[{listening_on}]" if ":" in listening_on else listening_on]
    own = (str(each.ip) for adapter in ifaddr.get_adapters() for each in adapter.ips if each.is_IPv4)
    return ["127.0.0.1", *(each for each in own if not each.startswith(("127.", "169.254.")))]
