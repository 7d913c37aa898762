"""The command on a pseudo-terminal, and a check of what it may print."""

import contextlib
import fcntl
import os
import pty
import re
import select
import termios

from conftest import wait_until

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(output):
    """The output as text, which must be UTF-8 with nothing that commands a terminal."""
    text = output.decode()
    assert not CONTROLS.search(text), text
    return text


class Terminal:
    def __init__(self, moorage, *args, env=None):
        self.fd, side = pty.openpty()
        self.output = b""
        self.process = moorage.start(
            *args,
            env={"TERM": "xterm", **(env or {})},
            stdin=side,
            stdout=side,
            stderr=side,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(side)

    def read(self):
        with contextlib.suppress(OSError):  # EIO, once the command has ended
            while select.select([self.fd], [], [], 0)[0]:
                self.output += os.read(self.fd, 65536)
        return self.output.decode(errors="replace")

    def expect(self, text, times=1):
        wait_until(lambda: self.read().count(text) >= times)

    def type(self, text):
        os.write(self.fd, text.encode())

    def finish(self, status=0):
        wait_until(lambda: (self.read(), self.process.poll())[1] is not None)
        text = self.read()
        os.close(self.fd)
        assert self.process.returncode == status, text
        return text
