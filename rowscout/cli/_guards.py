"""Checks that every command's options get: no output overwrites an input, and numbers take either mark."""

import copy
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from firmware_bridge.errors import RowscoutError


class OutputFile(click.Path):
    """The type of an option that names a file to write. Each other path that is given is an input.

    An output that takes any name states its usual `suffix`, and how its content `begins`.
    """

    def __init__(self, suffix: str = "", begins: tuple[bytes, ...] = ()) -> None:
        super().__init__(dir_okay=False, allow_dash=bool(suffix), path_type=Path)
        self.suffix, self.begins = suffix, begins

    def check(self, path: Path, inputs: list[Path]) -> None:
        from edge.files import check_outputs, real_path, refusal

        check_outputs(path, inputs)
        if self.suffix and (real := real_path(path)).is_file() and real.suffix.lower() != self.suffix:
            with real.open("rb") as file:
                head = file.read(16)
            if head and not head.startswith(self.begins):
                raise refusal(path, f"is not a {self.suffix} file")


def given_inputs(context: click.Context) -> Iterator[Path]:
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        for each in value if isinstance(value, tuple) else (value,):
            if each and isinstance(each, str | Path) and not isinstance(parameter.type, OutputFile):
                yield Path(each)


@functools.cache
def guarded(command: click.Command) -> click.Command:
    """The command, with its numbers read by `parse_number`, and its outputs checked before it starts."""
    for each in getattr(command, "commands", {}).values():
        guarded(each)
    for parameter in command.params:
        if isinstance(parameter.type, click.types.FloatParamType):
            parameter.type = _reading_numerals(parameter.type)
    outputs = {each.name: each.type for each in command.params if isinstance(each.type, OutputFile)}
    if outputs and (callback := command.callback):

        def checked(**given: Any) -> Any:
            from edge.files import OverwriteError

            inputs = list(given_inputs(click.get_current_context()))
            try:
                for name, kind in outputs.items():
                    if (path := given[str(name)]) and str(path) != "-":
                        kind.check(path, inputs)
            except OverwriteError as error:
                raise click.UsageError(str(error)) from error
            return callback(**given)

        command.callback = checked
    return command


def _reading_numerals(kind: Any) -> Any:
    def convert(value: Any, parameter: click.Parameter, context: click.Context | None) -> Any:
        from edge.numerals import parse_number

        try:
            value = parse_number(value, parameter.opts[-1]) if isinstance(value, str) else value
        except RowscoutError as error:
            raise click.UsageError(str(error), context) from error
        return kind.convert(value, parameter, context)

    reading = copy.copy(kind)
    reading.convert = convert
    return reading
