"""Options and output that several commands have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from firmware_bridge.wording import some_are
from rowscout.cli._guards import OutputFile, given_inputs

model_option = click.option(
    "--model", metavar="NAME|PATH", help="A shipped bundle's name, a bundle's folder or a YOLO .onnx file."
)
bunch_px_option = click.option(
    "--bunch-px", type=click.FloatRange(4, 10_000), help="A typical bunch's size in pixels, if you know it."
)
json_option = click.option(
    "--json",
    "json_path",
    type=OutputFile(".json", (b"[{", b"[]", b'{"')),
    help="Write the results to this file as JSON; - for standard output.",
)
data_folder = click.Path(exists=True, file_okay=False, path_type=Path)
backbone_option = click.option(
    "--backbone",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A folder with the teacher's backbone. Default: download it once.",
)


def teaching_options(command: Callable[..., None]) -> Callable[..., None]:
    commercial = click.option(
        "--commercial", is_flag=True, help="Teach only with what is free for commercial use."
    )
    return backbone_option(commercial(command))


def write_json(path: Path, results: object) -> None:
    import msgspec

    from edge.files import real_path, refusal, write_file

    text = msgspec.json.encode(results) + b"\n"
    if str(path) == "-":
        click.echo(text, nl=False)
        return
    # Labels and a bundle's manifest are JSON too, and are read from a folder without being named.
    folders = map(real_path, given_inputs(click.get_current_context()))
    real = real_path(path)
    if real.is_file() and any(map(real.is_relative_to, folders)):
        old, new = _fields(real.read_bytes()), _fields(text)
        if not old <= new:
            raise refusal(path, "is among the inputs, and holds no such results")
    write_file(path, text)


def _fields(text: bytes) -> set[str]:
    """Of a JSON object, or of the first in a list."""
    import msgspec

    try:
        value = msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return {""} if text else set()
    first = value[0] if value and isinstance(value, list) else value
    return set(first) if isinstance(first, dict) else set()


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [
        ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def warn_unfamiliar(unfamiliar: int, photos: int) -> None:
    from edge.vision import TEACH_ADVICE

    if unfamiliar:
        click.echo(f"{some_are(unfamiliar, photos, 'photo')} marked unreliable. {TEACH_ADVICE}", err=True)
