from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyubx2 import GET, UBXMessage

from firmware_bridge.gnss import GnssDecoder
from firmware_bridge.utc import format_iso
from testbed.receivers import LATEST_NS, START, START_NS, decode, nmea, pvt, sentence


def times(data):
    return [format_iso(pose.utc_ns) for pose in decode(data)]


def test_the_sentences_of_an_instant_make_one_pose():
    extras = sentence("GNGST,213000.00,1,,,,0.03,0.04,0.1") + sentence("HEHDT,123.4,T")
    (pose,) = decode(nmea(0, -33.5, -70.25, quality=4) + extras)
    assert (pose.time_ns, pose.utc_ns, pose.lat, pose.lon) == (START_NS, START_NS, -33.5, -70.25)
    assert (pose.quality, pose.satellites, pose.hdop, pose.altitude_m) == ("rtk_fixed", 12, 0.8, 250)
    assert (pose.speed_mps, pose.course_deg, pose.heading_deg) == pytest.approx((1.389, 90, 123.4), abs=1e-3)
    assert pose.error_m == pytest.approx(0.05)


@pytest.mark.parametrize(("altitude", "station", "fixes"), [("250", "A1", 1), ("2x0", "0001", 0)])
def test_only_a_garbled_field_that_is_used_loses_the_fix(altitude, station, fixes):
    gga = sentence(f"GPGGA,213000.00,4430.0,N,00730.0,E,2,12,0.8,{altitude},M,0.0,M,1.0,{station}")
    assert len(decode(gga)) == fixes


@pytest.mark.parametrize("talker", ["GP", "GL", "GA", "GB", "BD", "GQ", "II", "ZZ"])
def test_any_talker(talker):
    (pose,) = decode(sentence(f"{talker}GGA,213000,4430.0,N,00715.0,E,5,9,1,2,M,,M,,"))
    assert (pose.lat, pose.lon, pose.quality, pose.utc_ns) == (44.5, 7.25, "rtk_float", None)


def test_gns_vtg_and_zda_do_without_gga_and_rmc():
    bodies = [
        "GNGNS,213000,4430.0,N,00715.0,E,NR,9,1,2,,,",
        "GNVTG,45,T,,M,1,N,,K,A",
        "GNZDA,213000,15,09,2026,,",
    ]
    (pose,) = decode(b"".join(map(sentence, bodies)))
    assert (pose.utc_ns, pose.quality, pose.course_deg) == (START_NS, "rtk_fixed", 45)


@pytest.mark.parametrize(
    "data",
    [
        sentence("GPGGA,213000,,,,,1,00,,,M,,M,,"),
        sentence("GPGGA,213000,4430.0,,00715.0,,1,9,1,2,M,,M,,"),
        sentence("GPRMC,213000,A,4430.0,N,00715.0,E,0,0,150926,,,E"),
        sentence("GPRMC,213000,A,4430.0,N,00715.0,E,0,0,150926,,,N"),
        nmea(0, 0, 0),
        nmea(0, lat=95),
        *(nmea(0, quality=quality) for quality in (0, 6, 7, 8)),
        nmea(0).replace(b"4400", b"4500"),
        nmea(0)[:50] + b"\r\n",
        pvt(0, gnssFixOk=0),
        pvt(0, fixType=1),
        pvt(0)[:-1] + b"\x00",
    ],
)
def test_no_fix_is_invented(data):
    assert decode(data) == []


@pytest.mark.parametrize("loss", [nmea(1, quality=0), sentence("GPRMC,,V,,,,,,,,,,N"), pvt(1, fixType=0)])
def test_a_loss_of_fix_marks_the_next_pose(loss):
    assert [pose.after_loss for pose in decode(nmea(0) + loss + nmea(2) + nmea(3))] == [False, True, False]


@pytest.mark.parametrize("kinds", [("GGA", "RMC"), ("RMC", "GGA"), ("GGA",)])
def test_midnight(kinds):
    eve = datetime(2025, 12, 31, 23, 59, 59)
    assert times(nmea(0, start=eve) + nmea(1, start=eve, kinds=kinds)) == [
        "2025-12-31T23:59:59.000Z",
        "2026-01-01T00:00:00.000Z",
    ]


def test_week_rollover_is_undone_even_in_mid_survey():
    early = START - timedelta(weeks=1024)
    assert times(nmea(0) + nmea(1, start=early)) == ["2026-09-15T21:30:00.000Z", "2026-09-15T21:30:01.000Z"]
    assert times(nmea(0, start=datetime(1999, 8, 22))) == ["2019-04-07T00:00:00.000Z"]
    assert times(nmea(0, start=datetime(2015, 3, 18))) == ["2015-03-18T00:00:00.000Z"]


def test_ubx_and_nmea_of_one_instant_merge():
    fine = UBXMessage("NAV", "NAV-HPPOSLLH", GET, iTOW=1000, lat=44.0, lon=7.0, _HPlat=4e-8).serialize()
    data = pvt(1, carrSoln=2, nano=-300_000) + fine + nmea(1, lat=44.00001) + pvt(2)
    first, second = decode(data)
    assert (first.utc_ns, first.quality, first.error_m, first.hdop) == (
        START_NS + 10**9,
        "rtk_fixed",
        0.014,
        0.8,
    )
    assert first.lat == pytest.approx(44.00000004, abs=2e-9)
    assert second.quality == "gps"


@pytest.mark.parametrize(("moving", "heading_deg"), [(1, 200), (0, None)])
def test_heading_comes_only_from_a_moving_base(moving, heading_deg):
    baseline = UBXMessage(
        "NAV",
        "NAV-RELPOSNED",
        GET,
        version=1,
        iTOW=0,
        relPosHeading=200,
        isMoving=moving,
        relPosHeadingValid=1,
    )
    assert decode(pvt(0) + baseline.serialize())[0].heading_deg == pytest.approx(heading_deg, abs=1e-4)


@given(st.floats(0.001, 89.9), st.floats(-180, 180), st.booleans())
def test_coordinates_survive_the_round_trip(lat, lon, south):
    lat = -lat if south else lat
    (pose,) = decode(nmea(0, lat, lon))
    assert (pose.lat, pose.lon) == pytest.approx((lat, lon), abs=1e-8)


@given(st.lists(st.binary(max_size=40), min_size=4, max_size=4), st.integers(1, 200), st.integers(0, 99))
def test_noise_cut_frames_and_chunking_change_nothing(noise, chunk, cut):
    messages = [nmea(0), pvt(1), nmea(2), pvt(3) + nmea(4)]
    data = b"".join(
        junk + pvt(9)[: min(cut, 97)] + message for junk, message in zip(noise, messages, strict=True)
    )
    decoder = GnssDecoder(LATEST_NS)
    poses = [
        pose for start in range(0, len(data), chunk) for pose in decoder.feed(data[start : start + chunk])
    ]
    assert poses + decoder.flush() == decode(b"".join(messages))


@given(
    st.sampled_from(["RMC", "GGA", "GNS", "GLL", "VTG", "ZDA", "GST", "HDT", "THS"]),
    st.lists(
        st.sampled_from(["", "A", "N", "E", "1", "-1", "nan", "1e999", "213000", "4430.0", "x"]), max_size=15
    ),
)
def test_odd_fields_with_a_good_checksum_do_no_harm(kind, fields):
    poses = decode(nmea(-5) + sentence(",".join([f"GP{kind}", *fields])) + nmea(5))
    assert poses[-1].utc_ns == START_NS + 5 * 10**9
