from testbed import chaos


def test_no_row_is_lost_or_doubled_whatever_is_cut_or_killed(place, tmp_path):
    assert chaos.troubled_syncs(place, tmp_path / "out", 3) == dict.fromkeys(chaos.FAULTS, 1)


def test_devices_sync_at_once_through_two_receivers(place, tmp_path):
    assert chaos.crowd(place, tmp_path / "out", devices=3, receivers=2, bunches=20) > 2000
