"""What the store holds, for people."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from firmware_bridge.errors import RowscoutError
from ground_station.maps import folded
from ground_station.receiver.store.access import list_credentials
from ground_station.receiver.store.catalogue import Facts
from ground_station.receiver.store.database import Store
from ground_station.receiver.store.layout import catalogue, corrections, holdings, renames

_decode_facts = msgspec.json.Decoder(Facts).decode


@dataclass(frozen=True)
class DeviceEntry:
    name: str
    revoked: bool
    surveys: int
    arriving: int  # surveys whose first sync is not complete
    synced_utc_s: int | None


class SurveyEntry(NamedTuple):
    id: str
    device: str  # whose token sent it
    started_utc_s: int
    digest: str
    mount: str | None  # JSON: the corrected settings
    removed_utc_s: int | None
    block: str  # as corrected; empty for none
    sent: Facts

    @property
    def title(self) -> str:
        lots = ", ".join(self.sent.lot_names[:3]) + (" and more" if len(self.sent.lot_names) > 3 else "")
        return self.block or lots or ("Olives" if self.sent.kind == "olives" else "No block name")


class Renames(dict[str, str]):
    """From a block's name as it was sent, folded, to its name now."""

    @classmethod
    def read(cls, connection: sa.Connection) -> "Renames":
        return cls({folded(sent): block for sent, block in connection.execute(sa.select(renames))})

    def name_of(self, sent: str | None) -> str:
        return self.get(folded(sent), (sent or "").strip())


def list_devices(store: Store) -> list[DeviceEntry]:
    complete = sa.func.count(holdings.c.digest)
    query = sa.select(
        holdings.c.owner, complete, sa.func.count() - complete, sa.func.max(holdings.c.synced_utc_s)
    ).group_by(holdings.c.owner)
    with store.reading() as connection:
        sent = {owner: totals for owner, *totals in connection.execute(query)}
    revoked = {each.name: each.revoked_utc_s is not None for each in list_credentials(store, "device")}
    return [DeviceEntry(name, revoked[name], *sent.get(name, (0, 0, None))) for name in revoked]


def list_surveys(store: Store, ids: list[str] | None = None) -> list[SurveyEntry]:
    """Newest first, with the removed ones."""
    with store.reading() as connection:
        return read_surveys(connection, ids)


def read_surveys(connection: sa.Connection, ids: list[str] | None = None) -> list[SurveyEntry]:
    query = (
        sa.select(
            *holdings.c["survey_id", "owner", "started_utc_s", "digest"],
            *corrections.c["mount", "removed_utc_s", "block"],
            catalogue.c.facts,
        )
        .select_from(holdings.join(catalogue).outerjoin(corrections))
        .order_by(holdings.c.started_utc_s.desc(), holdings.c.survey_id)
    )
    if ids is not None:
        query = query.where(holdings.c.survey_id.in_(ids))
    name_of, entries = cache(Renames.read(connection).name_of), []
    for *held, block, facts in connection.execute(query).all():
        sent = _decode_facts(facts)
        entries.append(SurveyEntry._make((*held, block or name_of(sent.block), sent)))
    if missing := set(ids or ()).difference(entry.id for entry in entries):
        raise RowscoutError(f"The store has no survey {min(missing)}. Choose one from the list.")
    return entries


def matching(entries: list[SurveyEntry], words: str) -> list[SurveyEntry]:
    """Those with this in the name of their block or of a lot, whatever its case and accents."""

    @cache
    def plain(name: str) -> str:
        return "".join(
            each for each in unicodedata.normalize("NFD", folded(name)) if not unicodedata.combining(each)
        )

    return [
        entry
        for entry in entries
        if any(plain(words) in plain(name) for name in (entry.title, *entry.sent.lot_names))
    ]
