"""The page's token, which lasts from night to night so that a bookmark keeps working, and its links."""

import re
import secrets
from pathlib import Path

from edge.appliance.page.hosts import reachable_hosts
from edge.capture import RunConfig
from edge.files import replacing
from firmware_bridge.errors import RowscoutError

TOKEN_FILE = ".status-token"  # not in the config, which every survey carries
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
    """One for each network that the page can be reached from."""
    hosts = reachable_hosts(host)
    return [f"http://{each}:{port}/?token={token}" for each in hosts[1:] or hosts]


def existing_links(config: RunConfig) -> list[str]:
    if config.status_page is None:
        raise RowscoutError("The status page is off. Add a line [status_page] to the config, and restart.")
    try:
        token = read_token(config.out)
    except PermissionError as error:
        raise RowscoutError("The token is private. Run: sudo rowscout service link") from error
    if token is None:
        raise RowscoutError(
            "The page gets its token when it first runs. Run: sudo systemctl restart rowscout"
        )
    return links(config.status_page.host, config.status_page.port, token)
