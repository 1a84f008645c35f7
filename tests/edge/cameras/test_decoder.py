"""Frames that are left undecoded change nothing about the others."""

import av
import numpy as np
import pytest

from edge.cameras import open_sources, open_video
from testbed.recordings import write_clip


def given(video, step_s):
    with open_sources(str(video)) as (camera, _):
        camera.step_s = step_s
        return list(camera), camera.skipped


def by_opencv(video):
    capture = open_video(video)
    return [image for _, image in iter(capture.read, (False, None))]


@pytest.mark.parametrize(("b_frames", "hidden"), [(2, 0), (16, 0), (3, 6)])
def test_the_frames_that_are_given_keep_their_numbers_times_and_pixels(tmp_path, b_frames, hidden):
    video = write_clip(tmp_path / "a.mp4", 90, fps=25, hidden=hidden, b_frames=b_frames)
    images, (frames, skipped) = by_opencv(video), given(video, 0.21)
    numbers = [frame.index for frame in frames]
    assert len(frames) < 55 and not skipped
    assert (numbers[0], numbers[-1], frames[-1].may_be_last) == (0, 89 - hidden, True)
    assert np.diff(numbers).tolist() == [1 + frame.left_out for frame in frames[:-1]]
    assert max(np.diff(numbers)) <= 5
    for frame in frames:
        assert frame.time_ns == frame.index * 40_000_000 and np.array_equal(frame.image, images[frame.index])
    assert [frame.index for frame in given(video, 0)[0]] == list(range(90 - hidden))


def test_a_video_cut_short_gives_all_that_it_holds_and_is_named(tmp_path):
    video = write_clip(tmp_path / "a.mp4", 60, fps=25, b_frames=2)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    frames, skipped = given(video, 0)
    assert len(frames) >= len(by_opencv(video)) > 20 and skipped == [str(video)]


def test_frames_after_damage_keep_their_numbers(tmp_path):
    video = write_clip(tmp_path / "a.mp4", 90, fps=25, b_frames=2)
    content, size = bytearray(video.read_bytes()), video.stat().st_size
    content[size // 2 : size // 2 + size // 10] = bytes(size // 10)
    video.write_bytes(content)
    for step_s in (0, 0.21):
        frames, skipped = given(video, step_s)
        assert frames[-1].index == 89 and skipped == [str(video)]
        assert all(frame.time_ns == frame.index * 40_000_000 for frame in frames)


def test_a_stream_that_is_stamped_in_decoding_order_is_decoded_whole(tmp_path):
    video, wrapped = write_clip(tmp_path / "a.mp4", 60, fps=25, b_frames=2), tmp_path / "wrapped.mp4"
    with av.open(str(video)) as source, av.open(str(wrapped), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(each for each in source.demux() if each.size):
            packet.stream, packet.pts, packet.dts = stream, *[number * packet.duration] * 2
            target.mux(packet)
    assert [frame.index for frame in given(wrapped, 0.21)[0]] == list(range(60))
