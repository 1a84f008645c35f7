import csv
import io
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from rowscout.cli import main
from testbed.cameras import write_photo
from testbed.receivers import Cable, nmea, wait_for


def track(*arguments):
    return CliRunner().invoke(main, ["track", *map(str, arguments)])


def rows(text):
    return [(row["time"], float(row["lat"]), float(row["lon"])) for row in csv.DictReader(io.StringIO(text))]


def test_one_row_for_each_valid_fix(tmp_path):
    (tmp_path / "log").write_bytes(
        nmea(0) + nmea(1, quality=0) + nmea(2.5, 44.00005) + nmea(3, -33.5, -70.25)
    )
    result = track(tmp_path / "log", "--csv", tmp_path / "out.csv")
    assert result.exit_code == 0 and "1 fix dropped" in result.stderr
    assert rows((tmp_path / "out.csv").read_text()) == [
        ("2026-09-15T21:30:00.000Z", 44, 7),
        ("2026-09-15T21:30:02.500Z", 44.00005, 7),
    ]


def test_a_bad_photo_is_named_and_the_rest_are_written(tmp_path):
    write_photo(tmp_path / "a.jpg", taken="10:00:00", place=(44, 7))
    (tmp_path / "b.jpg").write_bytes(b"")
    result = track(tmp_path)
    assert (result.exit_code, rows(result.stdout)) == (1, [("", 44, 7)])
    assert "b.jpg is damaged" in result.stderr
    assert rows(track(tmp_path / "a.jpg", "--utc-offset", 2).stdout) == [("2026-09-15T08:00:00.000Z", 44, 7)]


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("notes.txt", 1, "not a track"), ("a.mp4", 1, "not a video"), ("out.csv", 2, "would overwrite")],
)
def test_a_failure_leaves_the_old_output(tmp_path, name, status, message):
    for path in (tmp_path / name, tmp_path / "out.csv"):
        path.write_text("old")
    result = track(tmp_path / name, "--csv", tmp_path / "out.csv")
    assert (result.exit_code, (tmp_path / "out.csv").read_text()) == (status, "old")
    assert message in result.stderr


def test_a_live_source_is_written_as_it_comes_until_sigterm(tmp_path):
    out = tmp_path / "out.csv"
    with Cable(tmp_path) as cable:
        process = subprocess.Popen([sys.executable, "-m", "rowscout", "track", cable.path, "--csv", out])
        try:
            wait_for(out.exists)
            cable.send(nmea(0))
            wait_for(lambda: rows(out.read_text()))
            cable.send(b"".join(map(nmea, range(1, 20))))  # a replay, far quicker than real time
            wait_for(lambda: out.read_text().count("\n") == 21)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
    assert rows(out.read_text()) == [(f"2026-09-15T21:30:{second:02d}.000Z", 44, 7) for second in range(20)]
