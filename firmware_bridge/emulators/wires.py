"""The far end of an emulated cable: a pseudo-terminal, or a socket on loopback."""

import contextlib
import os
import select
import socket
import sys
import tempfile
import time
from pathlib import Path
from typing import Protocol

from spectroscopy.errors import InputError

_CHUNK = 65_536


class Wire(Protocol):
    """`read` and `write` raise OSError once the host has gone."""

    port: str

    def accept(self, timeout_s: float) -> bool:
        """Whether a host has the port open."""

    def fileno(self) -> int: ...
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> int: ...
    def hang_up(self) -> None: ...
    def set_plugged(self, plugged: bool) -> None: ...
    def close(self) -> None: ...


class PseudoTerminal(Wire):
    """The port is a link, which like /dev/serial/by-id keeps its name across an unplugging."""

    def __init__(self, link: Path | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="assayline-")
        self._link = link.absolute() if link else Path(self._folder.name, "port")
        if self._link.is_symlink() and not self._link.exists():
            self._link.unlink()
        self.port = str(self._link)
        self._master = -1
        self.set_plugged(True)

    def set_plugged(self, plugged: bool) -> None:
        if sys.platform != "linux":
            raise InputError("A pseudo-terminal needs Linux. Use a socket instead.")
        import tty

        if plugged and self._master < 0:
            master, slave = os.openpty()
            try:
                tty.setraw(slave)
                self._link.symlink_to(os.ttyname(slave))
            except OSError as error:
                os.close(master)
                raise InputError(f"{self._link}: {error.strerror}. Choose another path.") from error
            finally:
                os.close(slave)
            os.set_blocking(master, False)
            self._master = master
        elif not plugged and self._master >= 0:
            self._link.unlink(missing_ok=True)
            os.close(self._master)
            self._master = -1

    def accept(self, timeout_s: float) -> bool:
        if self._master >= 0:
            poller = select.poll()
            poller.register(self._master, select.POLLHUP)
            if not poller.poll(0):
                return True
        time.sleep(timeout_s)
        return False

    def fileno(self) -> int:
        return self._master

    def read(self) -> bytes:
        return os.read(self._master, _CHUNK)

    def write(self, data: bytes) -> int:
        return os.write(self._master, data)

    def hang_up(self) -> None:
        return

    def close(self) -> None:
        self.set_plugged(False)
        self._folder.cleanup()


class LoopbackSocket(Wire):
    """While unplugged it keeps its port number, and drops each caller at once."""

    def __init__(self, number: int = 0) -> None:
        try:
            self._server = socket.create_server(("127.0.0.1", number))
        except OSError as error:
            raise InputError(f"Port {number}: {error.strerror}. Choose another.") from error
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._host: socket.socket | None = None
        self._plugged = True

    def set_plugged(self, plugged: bool) -> None:
        self._plugged = plugged
        if not plugged:
            self.hang_up()

    def accept(self, timeout_s: float) -> bool:
        if select.select((self._server,), (), (), timeout_s)[0]:
            with contextlib.suppress(OSError):
                self._host = self._server.accept()[0]
                self._host.setblocking(False)
                self._host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.set_plugged(self._plugged)
        return self._host is not None

    def fileno(self) -> int:
        assert self._host is not None
        return self._host.fileno()

    def read(self) -> bytes:
        assert self._host is not None
        if data := self._host.recv(_CHUNK):
            return data
        raise ConnectionResetError

    def write(self, data: bytes) -> int:
        assert self._host is not None
        return self._host.send(data)

    def hang_up(self) -> None:
        if self._host is not None:
            self._host.close()
            self._host = None

    def close(self) -> None:
        self.hang_up()
        self._server.close()
