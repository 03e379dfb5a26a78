"""The tunnel's multiplexer, which reads whatever a sandbox sends."""

import io
import socket

from hypothesis import given
from hypothesis import strategies as st

from claude_safe.guest import mux, sockets, wire


def frame(kind, number, payload):
    return wire.HEADER.pack(kind, 4 + len(payload)) + mux.NUMBER.pack(number) + payload


FRAMES = st.builds(frame, st.integers(0, 5), st.integers(0, 3), st.binary(max_size=6))


@given(st.lists(FRAMES | st.binary(max_size=12)))
def test_any_bytes_end_it_quietly(pieces):
    host = mux.Mux(wire.Frames(io.BytesIO(b"".join(pieces)).read, lambda data: None), {}, 2)
    host.run()
    assert host.ended.is_set()


def test_a_sender_that_ignores_the_window_is_cut_off(tmp_path):
    source = io.BytesIO(frame(mux.OPEN, 1, b"slow") + frame(mux.DATA, 1, b"x" * 100_000) * 100)
    with sockets.listen(f"{tmp_path}/slow"):
        mux.Mux(wire.Frames(source.read, lambda data: None), {"slow": f"{tmp_path}/slow"}, 2).run()
    assert source.tell() < 2 * mux.WINDOW


def test_bytes_cross_whole_and_each_direction_ends_by_itself(tmp_path):
    def echo(connection):
        with connection:
            connection.sendall(connection.makefile("rb").read()[::-1])

    sockets.spawn(sockets.serve, sockets.listen(f"{tmp_path}/echo"), echo)
    wires = [wire.Wire(end) for end in socket.socketpair()]
    near, far = mux.Mux(wires[0], {}, 1), mux.Mux(wires[1], {"echo": f"{tmp_path}/echo"}, 2)
    sockets.spawn(near.run), sockets.spawn(far.run)
    ours, theirs = socket.socketpair()
    carrier = sockets.spawn(near.carry, "echo", theirs)
    data = bytes(range(256)) * 20_000
    ours.sendall(data)
    ours.shutdown(socket.SHUT_WR)
    assert ours.makefile("rb").read() == data[::-1]
    carrier.join(5)
    assert near.streams == {}
    wires[0].close()
