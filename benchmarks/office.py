"""How long the office page takes to answer, with many surveys in its store.

python -m benchmarks.office [--surveys 2000] [--bunches 5000] [--stores sqlite postgres]

One block has three dates of this many bunches. The other surveys are small, in 100 blocks. Times are medians,
over HTTP on this computer. CPU is the client's and the receiver's together, without PostgreSQL's own.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edge.survey import TABLES
from edge.sync import wire
from edge.sync.snapshot import snapshot_of
from ground_station.receiver.store.surveys import commit, put_chunk
from ground_station.simulator import Outing, block_of, write_survey
from testbed import postgres
from testbed.station import receiving

ROUNDS = 5


def fill(store, folder: Path, count: int) -> None:
    """Copies of one survey's own row, camera and bunches."""
    with snapshot_of(write_survey(folder, block_of(20), Outing(fps=1, thumbnails=0))) as snapshot:
        chunks = {chunk.info.table: chunk for chunk in snapshot.chunks()}
    row = dict(zip(TABLES["survey"].names, wire.read_rows(chunks["survey"].content)[1][0], strict=True))
    for number in range(count):
        own = row | {"id": f"copy-{number}", "block": f"Viña {number % 100}"}
        parts = [
            wire.cut_chunk(TABLES["survey"], [tuple(own.values())]),
            chunks["cameras"],
            chunks["bunches"],
        ]
        infos = [put_chunk(store, "atv", own["id"], part.content) for part in parts]
        commit(store, "atv", own["id"], wire.SyncManifest(wire.SurveyVersion(1, 1, 1, True), infos))


def measure(place: str, folder: Path, surveys: int, bunches: int) -> None:
    block, times = replace(block_of(bunches), name="North"), defaultdict(list)
    rows = {"file": ("rows.geojson", block.write_rows(folder / "rows.geojson").read_bytes())}
    with receiving(place) as receiver, receiver.session() as editor:

        def timed(name, request, *words, **fields):
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            answer = request(*words, **fields)
            times[name].append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
            assert answer.status_code < 400, answer.text
            return answer

        def edit(name, address, **fields):
            answer = timed(name, editor.submit, address, **fields)
            timed(f"{name}: the next page", editor.get, answer.headers["location"])

        fill(receiver.store, folder, surveys - 3)
        receiver.sync([write_survey(folder, block, Outing(fps=2, day=day)) for day in (0, 7, 14)])
        for turn in range(ROUNDS):
            timed("List", editor.get, "")
            timed("Search", editor.get, "?block=vina 7")
            timed("Blocks", editor.get, "blocks")
            edit("Merge blocks", f"rename-block?name=Viña {turn}", new="Viña 99")
            edit("Correct a mount", "correct-mount", survey=f"copy-{turn}", distance="1,5")
            edit("Remove a survey", "remove-survey", survey=f"copy-{turn}")
            edit("Restore a survey", "remove-survey", survey=f"copy-{turn}", restore="1")
            edit("Add rows", "add-farm-file", files=rows)
            edit("Vine spacing", "spacing?name=North", vine_spacing_m="2", row_spacing_m="")
            edit("Rates", "rates?name=North", rate1="0", rate2="200", rate3=f"40{turn}", rate_unit="L/ha")
            found = ((block.fruit.row == turn) & (block.fruit.along_m < 8)).sum()
            edit(
                "Hand count",
                "counts?name=North",
                row=f"North, row {turn + 1}",
                vine=1,
                vines=4,
                bunches=int(found),
            )
            timed("A block, unchanged", editor.get, "block?name=North")
    for name, pairs in times.items():
        wall_ms, cpu_ms = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
        print(f"{name:<34}{wall_ms:6.0f} ms{cpu_ms:6.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=2000)
    parser.add_argument("--bunches", type=int, default=5000)
    parser.add_argument("--stores", nargs="+", default=["sqlite", "postgres"])
    given = parser.parse_args()
    for kind in given.stores:
        print(f"{kind}, {given.surveys:,} surveys", flush=True)
        with ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
            place = str(folder / "store.db")
            if kind == "postgres":
                place = postgres.new_store(held.enter_context(postgres.cluster(folder, durable=True)))
            measure(place, folder, given.surveys, given.bunches)


if __name__ == "__main__":
    main()
