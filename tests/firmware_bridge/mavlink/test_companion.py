import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink

from firmware_bridge.mavlink import Companion
from testbed.receivers import LATEST_NS, Autopilot

S = 10**9


def converse(pilot, autopilot=mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, seconds=12, answer=b""):
    packets = []
    companion = Companion(LATEST_NS, packets.append)
    for second in range(1, seconds):
        companion.feed(pilot.heartbeat(autopilot=autopilot) + answer, second * S)
        companion.speak(second * S)
        companion.tell_pilot(second * S, 42, "disk is full" if second > 5 else None)
    return mavlink.MAVLink(None).parse_buffer(b"".join(packets))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("autopilot", [mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, mavlink.MAV_AUTOPILOT_PX4])
def test_nothing_that_is_sent_can_move_the_vehicle(version, autopilot):
    sent = converse(Autopilot(version, system=7), autopilot)
    expected = {"HEARTBEAT", "TIMESYNC", "COMMAND_LONG", "NAMED_VALUE_FLOAT", "STATUSTEXT"}
    legacy = {"REQUEST_DATA_STREAM"} if autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA else set()
    assert {message.get_type() for message in sent} == expected | legacy
    commands = [message for message in sent if message.get_type() == "COMMAND_LONG"]
    assert {(command.command, command.target_system) for command in commands} == {(511, 7)}
    assert {command.param1 for command in commands} >= {2, 24, 30, 33}
    senders = {(m.get_srcSystem(), m.get_srcComponent(), m.get_msgbuf()[0]) for m in sent}
    assert senders == {(7, 191, 0xFE if version == 1 else 0xFD)}


def test_the_pilot_gets_count_and_health_without_being_flooded():
    sent = converse(Autopilot())
    texts = [(message.severity, message.text) for message in sent if message.get_type() == "STATUSTEXT"]
    assert texts == [(6, "Rowscout: 42 bunches"), (4, "Rowscout: disk is full")]
    values = {message.name: message.value for message in sent if message.get_type() == "NAMED_VALUE_FLOAT"}
    assert values == {"bunches": 42, "scout_ok": 0}


def test_streams_that_flow_are_not_asked_for_again():
    pilot = Autopilot()
    sent = converse(pilot, answer=pilot.position(1000) * 20)
    assert sum(message.get_type() == "COMMAND_LONG" for message in sent) == 5


def test_clock_sync_takes_out_the_delay_of_the_link():
    pilot, companion = Autopilot(), Companion(LATEST_NS, lambda _: None)
    boot_ns, delay_ns = 50 * S, 80_000_000
    companion.feed(pilot.heartbeat() + pilot.status() + pilot.attitude(10_000), 60 * S + delay_ns)
    companion.speak(61 * S)
    companion.feed(pilot.pack("timesync", 61 * S + delay_ns - boot_ns, 61 * S), 61 * S + 2 * delay_ns)
    (pose,) = companion.feed(pilot.position(12_000) + pilot.attitude(12_000), 62 * S + delay_ns)
    assert pose.time_ns == 62 * S


@given(
    st.lists(st.binary(max_size=30) | st.sampled_from([b"\xfd", b"\xfe", b"\xfd\x09\x01\x00"]), max_size=10)
)
def test_noise_is_ridden_out(noise):
    pilot, companion = Autopilot(), Companion(LATEST_NS, lambda _: None)
    for chunk in [*noise, *[pilot.heartbeat(armed=True)] * 40]:
        companion.feed(chunk, S)
    assert companion.telemetry.armed
