import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser

import pytest

from edge.appliance.doctor.board import check_service
from edge.appliance.service import account
from edge.capture import load_config
from tests.commands import rowscout

UNITS = "etc/systemd/system"
CONFIG = "etc/rowscout/rowscout.toml"
adds_users = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("systemd-sysusers"), reason="needs root and systemd-sysusers"
)


@pytest.fixture
def root(tmp_path):
    assert rowscout("service", "install", "--root", tmp_path).exit_code == 0
    return tmp_path


def unit(root, name):
    parser = ConfigParser(interpolation=None)
    parser.read(root / UNITS / name)
    return parser


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and not path.is_symlink()}


def move_out(root, out):
    (root / CONFIG).write_text(f"camera = 'usb'\nout = '{out}'\n")
    return rowscout("service", "install", "--root", root)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("out", ["/var/lib/rowscout/surveys", "/media/field disk/surveys"])
def test_systemd_accepts_the_units(root, out):
    move_out(root, out)
    units = sorted((root / UNITS).glob("rowscout*"))
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", *units]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert (len(units), result.returncode) == (3, 0), result.stderr
    assert "rowscout" not in result.stderr


def test_the_capture_unit_admits_devices_and_waits_for_no_network(root):
    capture = unit(root, "rowscout.service")
    service = capture["Service"]
    assert (service["Type"], service["Restart"], service["ProtectSystem"]) == ("notify", "always", "strict")
    assert {"video", "dialout", "gpio"} == set(service["SupplementaryGroups"].split())
    assert not any(key in service for key in ("PrivateDevices", "DeviceAllow", "ProtectClock", "PrivateTmp"))
    assert "network" not in " ".join(capture["Unit"].values())
    enabled = root / UNITS / "multi-user.target.wants/rowscout.service"
    assert str(enabled.readlink()) == f"/{UNITS}/rowscout.service"
    assert (root / UNITS / "timers.target.wants/rowscout-sync.timer").is_symlink()


@pytest.mark.parametrize("name", ["rowscout.service", "rowscout-sync.service"])
def test_a_units_command_exists_with_its_options(root, name):
    python, *words = unit(root, name)["Service"]["ExecStart"].split()
    assert [python, *words[:3]] == [sys.executable, "-I", "-m", "rowscout"]
    usage = rowscout(words[3], "--help")
    assert usage.exit_code == 0
    assert all(word in usage.output for word in words[4:] if word.startswith("--"))


def test_the_example_config_guesses_nothing_and_its_comments_are_valid(root):
    config = load_config(root / CONFIG)
    assert (config.mount.side, config.mount.distance_m, config.status_page, config.gpio) == (None,) * 4
    (root / CONFIG).write_text(re.sub(r"(?m)^#(?=\S)", "", (root / CONFIG).read_text()))
    config = load_config(root / CONFIG)
    assert (config.mount.side, config.status_page.port, config.gpio.led) == ("right", 8206, 17)


def test_installing_again_keeps_the_users_files_and_mends_the_units(root):
    with (root / CONFIG).open("a") as file:
        file.write("rate_hz = 15\n")
    (root / "etc/rowscout/sync.env").write_text("ROWSCOUT_TOKEN=mine\n")
    before = contents(root)
    (root / UNITS / "rowscout.service").write_text("damaged")
    assert rowscout("service", "install", "--root", root).exit_code == 0
    assert contents(root) == before
    assert (root / "etc/rowscout/sync.env").stat().st_mode & 0o777 == 0o600


def test_a_jetson_gets_its_own_camera(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").touch()
    rowscout("service", "install", "--root", tmp_path)
    assert load_config(tmp_path / CONFIG).camera == "csi"


def test_both_units_follow_the_configs_folder(root):
    (root / CONFIG).write_text("out = '/data/surveys'")
    assert "write to /data/surveys" in check_service(load_config(root / CONFIG), root).found
    move_out(root, "/data/surveys")
    for name in ("rowscout.service", "rowscout-sync.service"):
        assert unit(root, name)["Service"]["ReadWritePaths"].split()[0] == "/data/surveys"
        assert unit(root, name)["Unit"]["RequiresMountsFor"] == "/data/surveys"


@pytest.mark.parametrize(("out", "advice"), [("surveys", "whole path"), ("/data/100%", "cannot name")])
def test_a_folder_that_a_unit_cannot_use_is_refused(root, out, advice):
    result = move_out(root, out)
    assert (result.exit_code, advice in result.output) == (1, True)
    assert unit(root, "rowscout.service")["Service"]["ReadWritePaths"] == "/var/lib/rowscout/surveys"


@adds_users
def test_the_user_gets_its_groups_and_an_empty_folder_but_nobodys_files(root):
    groups = {line.split(":")[0] for line in (root / "etc/group").open() if line.endswith(":rowscout\n")}
    assert groups == {"video", "dialout", "gpio"}
    assert (root / "var/lib/rowscout/surveys").stat().st_uid == account(root)[0]
    assert check_service(load_config(root / CONFIG), root).verdict == "ok"
    assert "chown -R" in move_out(root, "/etc").output
    assert (root / "etc").stat().st_uid == 0


def test_one_option_turns_the_page_on_and_prints_a_link_that_lasts(root):
    links = set()
    for _ in range(2):
        result = rowscout("service", "install", "--root", root, "--page")
        links.add(re.search(r"http://\S+:8206/\?token=(\S+)", result.stdout)[1])
    token = root / "var/lib/rowscout/surveys/.status-token"
    assert links == {token.read_text().strip()}
    assert token.stat().st_uid == token.parent.stat().st_uid
    assert load_config(root / CONFIG).status_page.port == 8206
