"""Syncs on loopback that are cut or killed at random, then many devices at once, on both stores.

python -m benchmarks.sync_faults [--faults 200] [--devices 20] [--seed 1]

It stops at the first row that is lost, doubled, or shown too early.
"""

import argparse
import tempfile
from pathlib import Path

from testbed import chaos, postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--devices", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not postgres.PROGRAMS:
        parser.error(f"this {postgres.ABSENT}")
    with tempfile.TemporaryDirectory() as scratch, postgres.cluster(Path(scratch)) as cluster:
        stores = {
            "SQLite": (f"{scratch}/faults.db", f"{scratch}/crowd.db"),
            "PostgreSQL": (postgres.new_store(cluster), postgres.new_store(cluster)),
        }
        for name, (first, second) in stores.items():
            struck = chaos.troubled_syncs(first, Path(scratch, name), options.faults, options.seed)
            print(f"{name}: equal to the files after {dict(struck)}", flush=True)
            rows = chaos.crowd(second, Path(scratch, name), options.devices, receivers=2, bunches=1000)
            print(f"{name}: {options.devices} devices at once, {rows:,} rows, each stored once", flush=True)


if __name__ == "__main__":
    main()
