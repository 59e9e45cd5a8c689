"""A lock that makes processes and threads take turns at one output.

The lock is a hidden file beside the output, which is removed afterwards. The system releases it when its holder dies,
so a crash never blocks a later run.
"""

import contextlib
import errno
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

_LOCKS_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


def lock_file_of(output: Path) -> Path:
    """Outputs that differ only in suffix or letter case share a lock, since they may share a folder of figures."""
    key = zlib.crc32(os.fsencode(output.stem.casefold()))
    return output.with_name(f".writing-{key:08x}.lock")


if sys.platform == "win32":

    @contextlib.contextmanager
    def try_lock(file: Path) -> Iterator[bool]:
        """Hold the lock for the block if it is free, and say whether it was."""
        try:
            # Windows deletes a temporary file when it is closed, and refuses access to it while it does so.
            descriptor = os.open(file, os.O_CREAT | os.O_EXCL | os.O_RDWR | os.O_TEMPORARY)
        except (FileExistsError, PermissionError):
            descriptor = None
        try:
            yield descriptor is not None
        finally:
            if descriptor is not None:
                os.close(descriptor)

else:
    import fcntl

    @contextlib.contextmanager
    def try_lock(file: Path) -> Iterator[bool]:
        """Hold the lock for the block if it is free, and say whether it was."""
        with open(file, "ab") as stream:
            is_held = _acquire(stream.fileno(), file)
            try:
                yield is_held
            finally:
                if is_held:
                    file.unlink(missing_ok=True)

    def _acquire(descriptor: int, file: Path) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file since we opened it, and a lock on a removed file stops nobody.
            return os.path.samestat(os.fstat(descriptor), file.stat())
        except (BlockingIOError, FileNotFoundError):
            return False
        except OSError as error:
            if error.errno in _LOCKS_UNSUPPORTED:  # some network drives; writing unlocked is better than not at all
                return True
            raise
