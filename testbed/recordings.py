"""What cameras, drones and autopilots leave on their cards."""

import struct
from datetime import datetime, timedelta, timezone
from fractions import Fraction

import av
import numpy as np

from testbed.receivers import START

STEP_DEG = 1e-5  # northwards each second: 1.1 m/s
GPS_WEEK, GPS_WEEK_MS = 2436, 250_218_000  # START, which GPS time is 18 s ahead of


def lat_at(seconds):
    return 44 + seconds * STEP_DEG


def seconds_at(pose):
    return pose and round((pose.lat - 44) / STEP_DEG, 2)


def gpx(seconds, start=START):
    point = '<trkpt lat="{:.8f}" lon="7"><time>{}</time></trkpt>'
    points = (point.format(lat_at(each), (start + timedelta(seconds=each)).isoformat()) for each in seconds)
    return f"<gpx><trk><trkseg>{''.join(points)}</trkseg></trk></gpx>"


def dji_cue(seconds, zone_h=2, start=START):
    clock = start + timedelta(seconds=seconds, hours=zone_h)
    return f"{clock:%Y-%m-%d %H:%M:%S}.000\n[latitude: {lat_at(seconds):.7f}] [longitude: 7.0000000]"


def srt(*cues):
    """One a second."""
    return "".join(
        f"{n + 1}\n00:00:{n:02d},000 --> 00:00:{n + 1:02d},000\n{cue}\n\n" for n, cue in enumerate(cues)
    )


def _entry(key, kind, value, count=1):
    return struct.pack(">4scBH", key, kind, len(value) // count, count) + value + bytes(-len(value) % 4)


def _nested(key, *entries):
    content = b"".join(entries)
    return _entry(key, b"\0", content, len(content))


def gpmf(seconds, key=b"GPS5", fix=3, rate=1, stale_s=0):
    """A second of video with five fixes, from `seconds` after START."""
    times = [seconds + rate * step / 5 for step in range(5)]
    rows = [(round(lat_at(each) * 1e7), 70_000_000, 250_000, 1110, 111) for each in times]
    scales, status = [10**7, 10**7, 1000, 1000, 100], []
    if key == b"GPS9":
        since = START - datetime(2000, 1, 1, tzinfo=timezone.utc)
        scales += [1, 1000, 100, 1]
        samples = [
            struct.pack(">7i2H", *row, since.days, round((since.seconds + each) * 1000), 150, fix)
            for row, each in zip(rows, times, strict=True)
        ]
    else:
        samples = [struct.pack(">5i", *row) for row in rows]
        stamp = f"{START + timedelta(seconds=seconds - stale_s):%y%m%d%H%M%S.%f}"[:16].encode()
        status = [_entry(b"GPSF", b"L", struct.pack(">I", fix)), _entry(b"GPSU", b"U", stamp)]
    scale = _entry(b"SCAL", b"l", struct.pack(f">{len(scales)}i", *scales), len(scales))
    gps = _nested(
        b"STRM", *status, scale, _entry(key, b"?" if key == b"GPS9" else b"l", b"".join(samples), 5)
    )
    return _nested(b"DEVC", _nested(b"STRM", _entry(b"ACCL", b"s", bytes(6))), gps)


def _bt2020_frame(image):
    luma = image @ (0.0593, 0.6780, 0.2627)
    blue, red = (image[..., 0] - luma) / 1.8814, (image[..., 2] - luma) / 1.4746
    frame = av.VideoFrame(*luma.shape[::-1], "yuv444p10le")
    for plane, levels in zip(frame.planes, (64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red), strict=True):
        plane.update(np.rint(levels).astype("<u2"))
    return frame


def write_clip(path, images=6, fps=2, gopro=(), subtitles=(), hidden=0, transfer=None, b_frames=0, **tags):
    """H.264 with a packet of `gopro` or `subtitles` each second. An edit list hides `hidden` frames.

    With a `transfer`, the images are HDR signals, from 0 to 1.
    """
    if isinstance(images, int):
        images = np.random.default_rng(list(path.name.encode())).integers(
            0, 255, (images, 48, 64, 3), np.uint8
        )
    flags = "use_metadata_tags+write_colr+faststart" if b_frames else "use_metadata_tags+write_colr"
    x264 = f"bframes={b_frames}:b-adapt=0:b-pyramid=none:threads=1"
    with av.open(str(path), "w", container_options={"movflags": flags}) as file:
        file.metadata.update(tags)
        video = file.add_stream("libx264", fps, {"preset": "ultrafast", "crf": "12", "x264-params": x264})
        video.height, video.width = images[0].shape[:2]
        if transfer:
            video.pix_fmt, codec = "yuv444p10le", video.codec_context
            codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9
        packets = [*gopro, *(struct.pack(">H", len(cue)) + cue.encode() for cue in subtitles)]
        if packets:
            extra = file.add_data_stream("bin_data") if gopro else file.add_mux_stream("mov_text")
            extra.time_base = Fraction(1, 1000)
        for number, image in enumerate(images):
            frame = _bt2020_frame(image) if transfer else av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = number - hidden
            file.mux(video.encode(frame))
        file.mux(video.encode())
        for second, content in enumerate(packets):
            packet = av.Packet(content)
            packet.stream, packet.time_base = extra, Fraction(1)
            packet.pts, packet.dts, packet.duration = second, second, 1
            file.mux(packet)
    return path


def dataflash(*messages):
    """From (name, format, columns, values...) of each message."""
    codes = {"Q": "Q", "B": "B", "I": "I", "H": "H", "L": "i", "f": "f"}
    kinds = {name: (kind, columns) for name, kind, columns, *_ in messages}
    layouts = {name: "<" + "".join(map(codes.get, kind)) for name, (kind, _) in kinds.items()}
    formats = [(128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns")] + [
        (number, 3 + struct.calcsize(layouts[name]), name.encode(), kind.encode(), columns.encode())
        for number, (name, (kind, columns)) in enumerate(kinds.items(), 1)
    ]
    return b"".join(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", *each) for each in formats) + b"".join(
        b"\xa3\x95" + bytes([list(kinds).index(name) + 1]) + struct.pack(layouts[name], *values)
        for name, _, _, *values in messages
    )


def ulog(**topics):
    """From each topic's fields, as "uint64_t timestamp;double lat", and its rows."""
    codes = {"uint64_t": "Q", "int32_t": "i", "uint8_t": "B", "double": "d", "float": "f", "float[4]": "4f"}

    def message(kind, content):
        return struct.pack("<Hc", len(content), kind) + content

    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message(b"F", f"{name}:{fields};".encode()) for name, (fields, _) in topics.items()]
    for number, (name, (fields, rows)) in enumerate(topics.items()):
        layout = "<H" + "".join(codes[field.split()[0]] for field in fields.split(";"))
        parts.append(message(b"A", struct.pack("<BH", 0, number) + name.encode()))
        parts += [message(b"D", struct.pack(layout, number, *row)) for row in rows]
    return b"".join(parts)
