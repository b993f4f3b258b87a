"""MPEG streams for tests, as recorders and camcorders write them."""

import io
from fractions import Fraction

import av
import numpy as np

from tests.core.video_files import SIZE, shots

RATE = 25
_AVCHD_NOTE = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"


def stream(*parts, container="mpegts", codec="libx264", start=0, muxer=None, encoder=None):
    """`parts` are (subject, seconds), and its clock shows `start` seconds at first."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=muxer or {}) as output:
        track = output.add_stream(codec, RATE, encoder or {})
        (track.width, track.height), track.pix_fmt = SIZE, "yuv420p"
        for at, (_, image) in enumerate(shots(*parts, rate=RATE), start * RATE):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = at, Fraction(1, RATE)
            output.mux(track.encode(frame))
        output.mux(track.encode())
    return file.getvalue()


def camcorder(fields, clock="20190714200000"):
    """AVCHD with each field, an array of greys, in a packet of its own, which x264 never writes."""
    height, width = fields[0].shape
    timing = f"00001{1:032b}{2 * RATE:032b}1" + "0000"
    sizes = _number(width // 16 - 1) + _number(height // 16 - 1)
    sequence = f"{77:08b}{0:08b}{30:08b}11{_number(2)}{_number(1)}0{sizes}00101{timing}"
    note = _AVCHD_NOTE + bytes.fromhex(f"021800{clock[:6]}19{clock[6:]}")
    opening = _unit(0x67, _bytes(sequence + "1")) + _unit(0x68, _bytes("1100111000111000" + "1"))
    opening += _unit(0x06, bytes([5, len(note)]) + note + b"\x80")
    file = io.BytesIO()
    with av.open(file, "w", format="mpegts", options={"mpegts_m2ts_mode": "1"}) as output:
        track = output.add_mux_stream("h264", width=width, height=height)
        for at, field in enumerate(fields):
            packet = av.Packet(
                _unit(0x09, b"\x10") + opening * (at % 10 == 0) + _field(field, at % 10)
            )
            packet.stream, packet.time_base = track, Fraction(1, 2 * RATE)
            packet.pts = packet.dts = at
            output.mux(packet)
    return file.getvalue()


def _field(greys, number):
    """A slice whose blocks hold their samples as they are."""
    header = f"1{_number(7)}1{number // 2:04b}1{number % 2}" + ("0" if number else "100") + "1"
    rows, columns = (range(0, side, 16) for side in greys.shape)
    blocks = [np.ascontiguousarray(greys[y : y + 16, x : x + 16]) for y in rows for x in columns]
    coded = (
        _bytes(header * (at == 0) + _number(25)) + block.tobytes() + b"\x80" * 128
        for at, block in enumerate(blocks)
    )
    return _unit(0x61 if number else 0x65, b"".join(coded) + b"\x80")


def _number(value):
    digits = f"{value + 1:b}"
    return "0" * (len(digits) - 1) + digits


def _bytes(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def _unit(kind, content):
    escaped = bytearray()
    for byte in content:
        escaped += bytes([3, byte] if escaped[-2:] == b"\0\0" and byte < 4 else [byte])
    return b"\0\0\0\1" + bytes([kind]) + escaped
