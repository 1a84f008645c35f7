import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.capture import changed_config, load_config
from edge.capture.config import config_keys
from firmware_bridge.errors import RowscoutError

MANUAL = Path(__file__).parents[3] / "docs"
LENS = "[intrinsics]\nwidth_px=8\nheight_px=6\nfx_px=5\nfy_px=5\ncx_px=4\ncy_px=3\n"


def load(folder, text, encoding="utf-8", **options):
    (folder / "scout.toml").write_bytes(text.encode(encoding))
    return load_config(folder / "scout.toml", **options)


def test_options_override_the_file(tmp_path):
    config = load(
        tmp_path, 'camera = 0\nside = "left"\ndistance = 1\n' + LENS, side="right", hfov=60, fps=None
    )
    assert (config.camera, config.mount.side, config.mount.distance_m) == ("0", "right", 1)
    assert (config.mount.hfov_deg, config.mount.intrinsics) == (60, None)


def test_a_file_from_notepad_reads_the_same(tmp_path):
    assert load(tmp_path, '\ufeffblock = "Côte"\r\n\r\nfps = 10\r\n') == load_config(block="Côte", fps=10)


def test_start_may_be_a_toml_time(tmp_path):
    assert load(tmp_path, "start = 2026-09-15T23:30:00+02:00").start == "2026-09-15T23:30:00+02:00"


def test_paths_count_from_the_file_and_names_stay_names(tmp_path):
    (tmp_path / "row").mkdir()
    config = load(tmp_path, 'camera = "row"\nmodel = "blue"\nout = "logs"')
    assert (config.camera, config.model, config.out) == (
        str(tmp_path / "row"),
        "blue",
        str(tmp_path / "logs"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("distanse = 1.2", "there is no key `distanse`. Did you mean `distance`?"),
        ('Side = "left"', "Did you mean `side`?"),
        ("distance_m = 1", "Did you mean `distance`?"),
        ("baud = 9600", "Did you mean `baud` in [link]?"),
        ("[link]\nbaudrate = 9600", "no key `baudrate` in [link]. Did you mean `baud` in [link]?"),
        ('[link]\nside = "left"', "Did you mean `side` above the first table?"),
        ('side = "port"', "Use one of: left, right."),
        ('[camera_settings]\npreset = "dark"', "Use one of: auto, night."),
        ("distance = -1", "`distance` is wrong"),
        ("distance = nan", "`distance` is wrong"),
        ('distance = "1,2"', "`distance` is wrong"),
        ("distance = 1,2", "numbers take a decimal point"),
        ("side = left", "line 1"),
        ('side = "left"\npan_deg = 90', "does not face a row on the left"),
        ("hfov = 60\n" + LENS, "keep one"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nested"),
        pytest.param("#" * 70_000, "over the limit", id="large"),
    ],
)
def test_a_fault_is_named_with_its_fix(tmp_path, text, message):
    with pytest.raises(RowscoutError, match=re.escape(message)) as fault:
        load(tmp_path, text)
    assert "scout.toml" in str(fault.value)


def test_other_encodings_and_missing_files_are_named(tmp_path):
    with pytest.raises(RowscoutError, match="Save it as UTF-8"):
        load(tmp_path, "fps = 10", "utf-16")
    with pytest.raises(RowscoutError, match="cannot be read"):
        load_config(tmp_path / "absent.toml")


@given(
    st.sampled_from([key for key, _ in config_keys()]),
    st.sampled_from(['""', '"x"', "0", "-1", "inf", "true", "[]", "[1, 2]", "{}", "2026-01-01", "07:00:00"]),
)
def test_any_value_is_taken_or_refused_by_name(tmp_path_factory, key, value):
    try:
        load(tmp_path_factory.getbasetemp(), f"{key} = {value}")
    except RowscoutError as error:
        assert key.partition(".")[0] in str(error)


def test_the_manuals_examples_load(tmp_path):
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL.glob("*.md"))
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert examples and all(load(tmp_path, example) for example in examples)


def test_a_change_reaches_the_second_camera_only_where_it_mirrored_the_first(tmp_path):
    (tmp_path / "rig.toml").write_text("side = 'left'\n[second_camera]\ncamera = 'usb'\ndistance = 2")
    changes = {"side": "right", "distance": 1, "hfov": 66, "camera_settings": {"preset": "night"}}
    cameras = changed_config(load_config(tmp_path / "rig.toml"), changes).cameras
    assert [(each.mount.side, each.mount.distance_m, each.mount.hfov_deg) for each in cameras] == [
        ("right", 1, 66),
        ("left", 2, 66),
    ]
    assert [each.settings.preset for each in cameras] == ["night", "night"]
