"""Syncing surveys: each is compared with the target's copy, and only what differs is sent."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import tenacity
from tqdm import tqdm

from edge.files import Paths
from edge.survey import find_surveys
from edge.sync.assembly import side_files
from edge.sync.folder import FolderTarget, open_folder
from edge.sync.receipts import Receipt, read_receipts, receipt_path, write_receipt
from edge.sync.remote import open_receiver
from edge.sync.snapshot import Snapshot, mounts_of, snapshot_of
from edge.sync.target import Target, TargetFault
from edge.sync.wire import Holding, SendAgain, SyncManifest
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

RETRIES = 6
_FRESH_STARTS = 4


@dataclass(frozen=True)
class Synced:
    path: Path
    outcome: Literal["sent", "already there", "newer there", "failed"]
    rows: int = 0  # that were sent this time
    sent_bytes: int = 0
    closed: bool = True  # False while it is being written, and after a power cut
    deleted: bool = False


def sync_surveys(
    surveys: Paths,
    to: str | Path,
    *,
    token: str | None = None,
    ca: str | Path | None = None,
    plain_http: bool = False,
    retries: int = RETRIES,
    wait: bool = True,
    delete: bool = False,
) -> list[Synced]:
    """Send survey files, or folders of them, to a receiver's address or to a folder.

    A survey that fails is named in a warning, and the rest are sent. A fault of the target raises.
    Without `wait`, a receiver that is silent or a folder that is absent raises at once.
    `delete` removes each closed survey once the target has confirmed all of it.
    """
    paths = find_surveys(surveys)
    if "://" in str(to):
        with open_receiver(str(to), token, Path(ca) if ca else None, plain_http, retries, wait) as receiver:
            return [_sync(path, receiver, delete) for path in paths]
    with open_folder(Path(to), create=wait) as folder:
        return [_sync(path, folder, delete) for path in _outside(folder, paths)]


def _outside(folder: FolderTarget, paths: list[Path]) -> list[Path]:
    """The surveys that do not lie in the target, where each would pass for its own copy."""
    outside = [
        path for path in paths if not (path.exists() and folder.folder.samefile(path.resolve().parent))
    ]
    if paths and not outside:
        raise RowscoutError(f"The surveys are in {folder.name} already. Give --to another folder.")
    return outside


def _sync(path: Path, target: Target, delete: bool) -> Synced:
    starting_again = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(SendAgain),
        stop=tenacity.stop_after_attempt(_FRESH_STARTS),
        reraise=True,
    )
    try:
        return starting_again(_sync_once, path, target, delete)
    except TargetFault:
        raise
    except (RowscoutError, OSError) as error:
        log.warning("%s was not synced. %s", path, error)
        return Synced(path, "failed")


def _sync_once(path: Path, target: Target, delete: bool) -> Synced:
    with snapshot_of(path) as snapshot:
        closed, held = snapshot.version.closed, target.holding(snapshot.survey_id)
        if held and held.version > snapshot.version:
            return Synced(path, "newer there", closed=closed)
        if held and isinstance(target, FolderTarget) and _placed_there(path, snapshot, target, held):
            return Synced(path, "newer there", closed=closed)
        receipt = held and Receipt(snapshot.fingerprint, held.stamp)
        if receipt and receipt == read_receipts(path).get(target.name) and not (delete and closed):
            return Synced(path, "already there", closed=closed)
        synced = _send(path, snapshot, target, held)
    if delete and closed:
        with snapshot_of(path) as now:
            if now.fingerprint != snapshot.fingerprint:
                raise SendAgain("It keeps changing, so it is not deleted.")
        return replace(synced, deleted=_delete(path))
    return synced


def _delete(path: Path) -> bool:
    try:
        path.unlink()
    except OSError as error:
        log.warning(
            "%s is synced, but cannot be deleted: %s. Unlock the card, or leave out --delete.",
            path,
            error.strerror,
        )
        return False
    for file in (*side_files(path), receipt_path(path)):
        with suppress(OSError):
            file.unlink()
    return True


def _placed_there(path: Path, snapshot: Snapshot, folder: FolderTarget, held: Holding) -> bool:
    """Whether the copy was given a mount that this survey never had. Revisions only count changes."""
    there = folder.mounts(snapshot.survey_id)
    if not any(mounts[1:] for mounts in there):
        return False
    pairs = list(zip(mounts_of(path), there, strict=False))
    if all(ours[: len(theirs)] == theirs for ours, theirs in pairs):
        return False
    if held.version.frames < snapshot.version.frames:
        log.warning(
            "%s has grown since its copy was placed again. Run `rowscout place` on the copy again.", path
        )
        return False
    if all(ours == theirs[: len(ours)] for ours, theirs in pairs):
        return True
    if all(ours[-1] == theirs[-1] for ours, theirs in pairs):
        return False
    raise _placed_apart(folder)


def _placed_apart(target: Target) -> RowscoutError:
    return RowscoutError(
        f"It was placed with one mount here and with another in {target.name}, and both are kept. "
        "Run `rowscout place` here with the right settings, or on the copy."
    )


def _send(path: Path, snapshot: Snapshot, target: Target, held: Holding | None) -> Synced:
    write_receipt(path, target.name, None)  # the copy may turn out to be damaged
    inventory = target.inventory(snapshot.survey_id)
    there = {*inventory.spare, *(chunk.checksum for chunk in inventory.current)}
    unread = snapshot.grown_from(held.version, inventory.current) if held else []
    same_state = held and held.version == snapshot.version and held.version.closed
    chunks, rows, sent_bytes = list(unread), 0, 0
    total = sum(snapshot.last_keys.values()) - sum(chunk.rows for chunk in unread)
    with tqdm(desc=path.name, total=total, unit=" rows", unit_scale=True, leave=False, disable=None) as bar:
        for chunk in snapshot.chunks(unread):
            if chunk.info.checksum not in there:
                if chunk.info.table == "cameras" and same_state and inventory.current:
                    raise _placed_apart(target)
                sent_bytes += target.put(snapshot.survey_id, chunk)
                rows += chunk.info.rows
            chunks.append(chunk.info)
            bar.update(chunk.info.rows)
        confirmed = target.commit(snapshot.survey_id, SyncManifest(snapshot.version, chunks))
    if not unread:  # a receipt vouches for every row
        write_receipt(path, target.name, Receipt(snapshot.fingerprint, confirmed.stamp))
    outcome: Literal["sent", "already there"] = "already there" if confirmed == held else "sent"
    return Synced(path, outcome, rows, sent_bytes, snapshot.version.closed)
