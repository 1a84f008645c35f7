"""What a report may be asked for. This imports nothing heavy."""

from pathlib import Path

from firmware_bridge.errors import RowscoutError

USUAL_PICTURES = 5000
MAX_PICTURES = 100_000
MAX_TABLE_ROWS = 2000
MAX_STRIPS = 200


def check_request(output: Path, pictures: int, max_per_m: float | None) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise RowscoutError(f"A report is a web page, so end the name {output} in .html.")
    if not 0 <= pictures <= MAX_PICTURES:
        raise RowscoutError(f"--pictures is {pictures}. Give a number from 0 to {MAX_PICTURES:,}.")
    if max_per_m is not None and not 0.1 <= max_per_m <= 1000:
        raise RowscoutError(f"--max-per-m is {max_per_m:g}. Give a number from 0.1 to 1,000.")
