"""Which state of a survey each target has confirmed. Kept beside it, as a survey has only one writer."""

from contextlib import suppress
from pathlib import Path

import msgspec

from edge.files import write_file
from edge.sync.snapshot import snapshot_of
from firmware_bridge.errors import RowscoutError


class Receipt(msgspec.Struct, frozen=True):
    fingerprint: str  # of the survey here
    stamp: str  # of the copy there


class _Receipts(msgspec.Struct):
    targets: dict[str, Receipt]
    format: int = 1


def is_synced(path: Path) -> bool:
    """Whether some target has confirmed the survey exactly as it now stands."""
    confirmed = {receipt.fingerprint for receipt in read_receipts(path).values()}
    try:
        with snapshot_of(path) as snapshot:
            return snapshot.fingerprint in confirmed
    except RowscoutError:
        return False


def read_receipts(survey: Path) -> dict[str, Receipt]:
    """By target. Without a receipt, the survey is compared with the target's copy again."""
    try:
        return msgspec.json.decode(receipt_path(survey).read_bytes(), type=_Receipts).targets
    except (OSError, ValueError):
        return {}


def write_receipt(survey: Path, target: str, receipt: Receipt | None) -> None:
    """None withdraws the target's receipt."""
    name, before = target.encode(errors="replace").decode(), read_receipts(survey)
    after = {each: before[each] for each in before if each != name} | ({name: receipt} if receipt else {})
    if after != before:
        with suppress(OSError):  # a locked or full card is still worth syncing, and is only compared again
            write_file(receipt_path(survey), msgspec.json.encode(_Receipts(after)))


def receipt_path(survey: Path) -> Path:
    return survey.parent / ".synced" / f"{survey.name}.json"
