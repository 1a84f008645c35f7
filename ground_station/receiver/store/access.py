"""Devices' tokens, people's logins, and their browsers' sessions.

The receiver draws every secret itself, too long to guess, so a quick hash is as safe as a slow one.
"""

import hashlib
import secrets
import time
import unicodedata
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.layout import credentials, sessions

Role = Literal["device", "reader", "editor"]
SESSION_S = 30 * 86_400
MAX_NAME_LENGTH = 64
_IN_FORCE = credentials.c.revoked_utc_s.is_(None)
_SHOWN = credentials.c["name", "role", "added_utc_s", "revoked_utc_s"]


@dataclass(frozen=True)
class Credential:
    name: str
    role: Role
    added_utc_s: int
    revoked_utc_s: int | None


def add_credential(store: Store, role: Role, name: str) -> str:
    """Gives the secret, which is kept nowhere. A device that gets a new token keeps its surveys."""
    name = _composed(name)
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name == name.strip()) or ":" in name:
        raise RowscoutError(f"A name has 1 to {MAX_NAME_LENGTH} characters, and no colon or outer space.")
    secret = secrets.token_hex(16)
    with store.editing() as connection:
        if connection.execute(sa.select(credentials).where(_named(role, name), _IN_FORCE)).first():
            raise RowscoutError(f"{name} has access already. Revoke it first, or use another name.")
        connection.execute(
            credentials.insert().values(
                secret_sha256=_hashed(secret), role=role, name=name, added_utc_s=int(time.time())
            )
        )
    return secret


def revoke_credential(store: Store, role: Role, name: str) -> None:
    if name.isprintable():
        revoking = credentials.update().where(_named(role, _composed(name)), _IN_FORCE)
        with store.writing() as connection:
            if connection.execute(revoking.values(revoked_utc_s=int(time.time()))).rowcount:
                return
    raise RowscoutError(f"Nobody named {name!r} has access. Check the name against the list.")


def list_credentials(store: Store, role: Role) -> list[Credential]:
    """Those of devices, or else of all people."""
    query = (
        sa.select(*_SHOWN)
        .where(_same_kind(role))
        .order_by(credentials.c.name, _IN_FORCE, credentials.c.added_utc_s)
    )
    with store.reading() as connection:
        return [Credential(*row) for row in connection.execute(query)]


def holder_of(store: Store, role: Role, secret: str) -> str | None:
    query = sa.select(credentials.c.name).where(
        credentials.c.secret_sha256 == _hashed(secret), credentials.c.role == role, _IN_FORCE
    )
    with store.reading() as connection:
        return connection.scalar(query)


def find_login(store: Store, name: str, password: str) -> Credential | None:
    found = _person(store, credentials.c.secret_sha256 == _hashed(password.strip()))
    return found if found and found.name == _composed(name.strip()) else None


def start_session(store: Store, name: str, password: str) -> str | None:
    """Gives its secret, or None for a wrong login."""
    if not find_login(store, name, password):
        return None
    secret, now_s = secrets.token_hex(16), int(time.time())
    with store.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_utc_s < now_s))
        connection.execute(
            sessions.insert().values((_hashed(secret), _hashed(password.strip()), now_s + SESSION_S))
        )
    return secret


def find_session(store: Store, secret: str) -> Credential | None:
    login = sa.select(sessions.c.login_sha256).where(
        sessions.c.secret_sha256 == _hashed(secret), sessions.c.expires_utc_s > int(time.time())
    )
    return _person(store, credentials.c.secret_sha256.in_(login))


def end_session(store: Store, secret: str) -> None:
    with store.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.secret_sha256 == _hashed(secret)))


def _person(store: Store, which: sa.ColumnElement[bool]) -> Credential | None:
    with store.reading() as connection:
        row = connection.execute(sa.select(*_SHOWN).where(which, _same_kind("reader"), _IN_FORCE)).first()
    return Credential(*row) if row else None


def _same_kind(role: Role) -> sa.ColumnElement[bool]:
    """Readers and editors share one set of names."""
    return credentials.c.role.in_(["device"] if role == "device" else ["reader", "editor"])


def _named(role: Role, name: str) -> sa.ColumnElement[bool]:
    return _same_kind(role) & (credentials.c.name == name)


def _composed(name: str) -> str:
    """In Unicode's composed form, as keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFC", name)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
