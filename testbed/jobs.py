"""Every command, and its twin in the Python API. IN is the input's folder, and OUT an empty one.

METRES is how far the input's frames travel.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    api: str | None = None  # a call on `rowscout`
    kind: str | None = None  # of input
    sizes: tuple[int, ...] = (1,)  # each ten times the last, or more
    largest: int | None = None  # which takes minutes
    floor: str = "python"
    changes_input: bool = False
    ready_at: str | None = None  # a server is timed until this page answers
    needs_receiver: bool = False  # at URL, with its token in the environment


MOUNT = "--side left --distance 1.2 --hfov 60"
SURVEY = {"kind": "bunches", "sizes": (100, 9000, 90_000), "largest": 1_000_000}
SEASON = {"kind": "dates", "sizes": (3, 30)}
LABELLED = {"kind": "labelled", "floor": "decode"}


def on_photos(command, api, subject):
    return [
        Job(
            f"{command} {size}",
            f"{command} IN --json OUT/a.json",
            api,
            f"{size}-{subject}",
            counts,
            None,
            "decode",
        )
        for size, counts in (("VGA", (10, 100)), ("8MP", (10, 100)), ("24MP", (2, 20)))
    ]


JOBS = [
    Job("help", "--help"),
    Job("models", "models"),
    Job("demo", "demo --out OUT"),
    Job("service", "service install --root OUT"),
    Job("token", "token add atv --store OUT/store.db"),
    Job("login", "login add grower --store OUT/store.db"),
    Job("serve", "serve --store OUT/store.db --port PORT", ready_at="/"),
    Job(
        "doctor",
        f"doctor --camera IN --picture OUT/a.jpg --out OUT {MOUNT}",
        None,
        "frames",
        (1000,),
    ),
    Job(
        "label", "label IN --data OUT --no-browser --port PORT", None, "frames", (1000, 10_000), ready_at="/"
    ),
    *on_photos("detect", "detect_photos(IN)", "vines"),
    Job(
        "detect drawing",
        "detect IN --overlay OUT/a --masks OUT/b",
        kind="8MP-vines",
        sizes=(2, 20),
        floor="decode",
    ),
    *on_photos("olives", "grade_olives(IN)", "trays"),
    Job(
        "evaluate",
        "evaluate IN",
        "evaluate_folder(rowscout.load_detector(), IN)",
        sizes=(25, 250),
        **LABELLED,
    ),
    *(
        Job(
            f"train {method}",
            f"train IN --method {method} --out OUT/a",
            f"train(IN, OUT + '/a', method='{method}')",
            sizes=(5, 50),
            **LABELLED,
        )
        for method in ("cascade", "texture")
    ),
    Job("track", "track IN/drive.nmea --csv OUT/a.csv", None, "fixes", (100, 10_000, 100_000), floor="parse"),
    *(
        Job(
            f"track {kind}",
            f"track IN/flight.{suffix} --csv OUT/a.csv",
            None,
            kind,
            (3000, 30_000),
            floor=floor,
        )
        for kind, suffix, floor in (
            ("ardupilot", "bin", "dataflash"),
            ("px4", "ulg", "ulog"),
            ("rtklib", "pos", "python"),
        )
    ),
    Job("track card", "track IN --csv OUT/a.csv", None, "chapters", (2, 20)),
    Job(
        "run",
        f"run --camera IN --gps IN/drive.nmea --fps 10 --out OUT {MOUNT}",
        "run_survey(IN, gps=IN + '/drive.nmea', fps=10, out=OUT, side='left', distance_m=1.2, hfov_deg=60)",
        "frames",
        (10, 100, 1000),
        100_000,
        "decode",
    ),
    Job(
        "run row",
        "run --camera IN --fps 10 --out OUT --row 1 --row-length METRES",
        None,
        "frames",
        (100, 1000),
        floor="decode",
    ),
    Job(
        "run card",
        "run --camera IN --out OUT --side left --distance 0.96 --hfov 60",
        None,
        "chapters",
        (2, 20),
        floor="play",
    ),
    Job(
        "place",
        "place IN --distance 1.4",
        "place_survey(next(pathlib.Path(IN).glob('*.sqlite')), distance_m=1.4)",
        floor="insert",
        changes_input=True,
        **SURVEY,
    ),
    *(
        Job(
            f"export {suffix}",
            f"export IN -o OUT/a.{suffix}",
            f"export_surveys(IN, OUT + '/a.{suffix}')" if suffix == "gpkg" else None,
            floor="insert" if suffix == "gpkg" else "insert_bunches",
            **SURVEY | {"largest": None} if suffix == "kml" else SURVEY,  # it holds at most 100,000
        )
        for suffix in ("csv", "geojson", "gpkg", "shp", "kml", "tif")
    ),
    Job(
        "export isoxml",
        "export IN -o OUT/TASKDATA.XML --rates 200,300,400 --rate-unit L/ha",
        floor="insert_bunches",
        **SURVEY,
    ),
    Job("export season", "export IN -o OUT/a.csv --layer season", floor="insert_bunches", **SEASON),
    Job("report season", "report IN -o OUT/a.html", floor="insert", **SEASON),
    Job("report", "report IN -o OUT/a.html", "write_report(IN, OUT + '/a.html')", floor="insert", **SURVEY),
    Job("yield", "yield IN --counts IN/counts.csv", floor="insert", **SURVEY),
    Job("sites", "sites IN -o OUT/a.csv", "make_maps(IN)", floor="insert", **SURVEY),
    Job(
        "sync folder",
        "sync IN --to OUT",
        "sync_surveys(IN, OUT)",
        floor="insert",
        changes_input=True,
        **SURVEY,
    ),
    Job(
        "sync receiver", "sync IN --to URL", floor="insert", changes_input=True, needs_receiver=True, **SURVEY
    ),
]
