"""Where the decision log goes. Any call here may block, so only the writer's thread makes them."""

import errno
import os
import select
import stat
from contextlib import suppress
from pathlib import Path

from tierkeeper.files.errors import InputError

ROTATE_AT_BYTES = 50 << 20
OLD_FILES = 4

_STDOUT = 1


class Destination:
    """Standard output, by its descriptor: a write stuck in `sys.stdout` would block the exit."""

    name = "standard output"

    def descriptor(self) -> int:
        return _STDOUT

    def write(self, data: memoryview) -> int:
        """How many bytes were taken. Raises OSError."""
        descriptor = self.descriptor()
        while True:
            try:
                return os.write(descriptor, data)
            except BlockingIOError:
                waiter = select.poll()
                waiter.register(descriptor, select.POLLOUT)
                waiter.poll()


class RotatingFile(Destination):
    """FILE, then FILE.1 and so on, oldest last. Another program may move or delete it too."""

    def __init__(self, path: Path, rotate_at: int = ROTATE_AT_BYTES) -> None:
        self.name = str(path)
        self._path = path
        self._rotate_at = rotate_at
        self._open: int | None = None
        try:
            self.descriptor()
        except OSError as error:
            # A named pipe may get its reader later.
            if error.errno != errno.ENXIO or not path.is_fifo():
                cause = f"cannot be the decision log: {error.strerror}"
                raise InputError(self.name, cause) from None

    def descriptor(self) -> int:
        if self._open is not None and self._is_finished(self._open):
            finished, self._open = self._open, None
            os.close(finished)
        if self._open is None:
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
            self._open = os.open(self._path, flags, 0o640)
            self._end_torn_line(self._open)
        return self._open

    def _is_finished(self, descriptor: int) -> bool:
        held = os.fstat(descriptor)
        if not stat.S_ISREG(held.st_mode):
            return False
        try:
            if not os.path.samestat(held, self._path.stat()):
                return True
        except FileNotFoundError:
            return True
        if held.st_size < self._rotate_at:
            return False
        # Behind a link such as /dev/stdout, it is the file that moves.
        real = self._path.resolve()
        names = [real, *(Path(f"{real}.{age}") for age in range(1, OLD_FILES + 1))]
        for age in reversed(range(OLD_FILES)):
            with suppress(FileNotFoundError):
                names[age].replace(names[age + 1])
        return True

    def _end_torn_line(self, descriptor: int) -> None:
        """A crash may have left half a record, which must not spoil the next."""
        held = os.fstat(descriptor)
        if stat.S_ISREG(held.st_mode) and held.st_size:
            with suppress(OSError), self._path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    os.write(descriptor, b"\n")
