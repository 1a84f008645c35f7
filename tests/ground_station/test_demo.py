import json

import pytest

from ground_station.simulator import Block
from tests.commands import rowscout


def test_the_demo_counts_its_block_and_reports_it_as_simulated(tmp_path, monkeypatch, caplog):
    block = Block(rows=2, length_m=5.0, gaps=(), tight_patches=())
    monkeypatch.setattr("ground_station.demo.BLOCK", block)
    result = rowscout("demo", "--out", tmp_path)
    assert (result.exit_code, result.stdout.split()[-1]) == (0, str(tmp_path / "report.html"))
    assert "simulated" in result.stdout and f"bears {len(block.fruit.row)} bunches" in result.stdout
    assert "Turns       1 in the dark" in result.stdout
    assert not {"Blind", "Missed"} & set(result.stdout.split()) and "are dark" not in caplog.text
    features = json.loads((tmp_path / "bunches.geojson").read_bytes())["features"]
    assert len(features) == pytest.approx(len(block.fruit.row), rel=0.1)
    marks = {(each["properties"]["simulated"], each["properties"]["placement"]) for each in features}
    assert marks == {(True, "bunch")}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "not a real crop" in page and 'id="comparison"' in page and "data:image/jpeg;base64,/" in page
