"""The command line. Each command is a module here that imports the heavy libraries only when it runs."""

import importlib
import io
import os
import sys
from typing import Any

import click

from firmware_bridge.errors import RowscoutError
from rowscout.cli._guards import guarded

SUMMARIES = {  # here, so that --help imports no command
    "demo": "Survey a simulated block, and write its report.",
    "doctor": "Check the rig before a survey.",
    "run": "Survey rows: count, measure and place their bunches.",
    "service": "Survey whenever the vehicle is switched on.",
    "place": "Place surveys again after a wrong mount setting.",
    "track": "Decode a position source to CSV.",
    "sync": "Send surveys to a receiver or a folder.",
    "serve": "Receive surveys, and show them on a page.",
    "token": "Let devices sync to the receiver.",
    "login": "Let people open the receiver's page.",
    "report": "Write a report with maps, as one HTML file.",
    "export": "Write files for a GIS, a spreadsheet or a sprayer.",
    "sites": "Say where to count and weigh bunches by hand.",
    "yield": "Give each block's tonnes, from hand counts.",
    "detect": "Find, measure and rate the bunches in photos.",
    "olives": "Grade the ripeness of olives in trays.",
    "label": "Teach Rowscout by clicking, on a local page.",
    "train": "Teach a model your vineyard, with or without labels.",
    "evaluate": "Score a model against labelled photos.",
    "models": "Show each bundle's accuracy, speed and terms.",
}
STATION_MODULES = (
    "bayes_opt",
    "fastapi",
    "jinja2",
    "markupsafe",
    "nanoarrow",
    "onnx",
    "pyogrio",
    "pyproj",
    "rasterio",
    "scipy",
    "shapely",
    "skl2onnx",
    "sklearn",
    "sqlalchemy",
    "starlette",
    "uvicorn",
    "yaml",
)
EXTRA_OF_MODULE = dict.fromkeys(STATION_MODULES, "station") | {
    "psycopg": "postgres",
    "torch": "net",
    "huggingface_hub": "net",
    "safetensors": "net",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        return guarded(importlib.import_module(f"{__name__}.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on a closed pipe
        except (RowscoutError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in EXTRA_OF_MODULE:
                raise
            raise click.ClickException(
                f"This needs {error.name}, which is not installed. "
                f'In the Rowscout folder, run: pip install ".[{EXTRA_OF_MODULE[error.name]}]"'
            ) from error


@click.group(cls=Commands)
@click.version_option(package_name="rowscout")
def main() -> None:
    """Find, count and place grape bunches, offline."""
    import logging  # not needed for --help

    # Our matrices are small: more BLAS threads only spin, and take the cores that decode and detect.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not be UTF-8, or not fit the console
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    for package in ("ground_station", "edge", "firmware_bridge"):
        logging.getLogger(package).setLevel(logging.INFO)
