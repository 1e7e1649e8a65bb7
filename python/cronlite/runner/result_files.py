"""The folder of the files that jobs know as `$CRONLITE_RESULT` and `$CRONLITE_INPUTS`."""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cronlite.runner.folder import RunnerFolder, key_name
from cronlite.runner.messages import Key

_PREFIX = "cronlite-results-"
_UNLOCKED_SECONDS = 60
EMPTY_INPUTS = "{}"
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ResultFiles:
    """They go under `memory_folder` if they can: a full disk leaves it writable, and a job of
    another user cannot enter the agent's state.

    Anyone may create names in /dev/shm, so files are made through the folder's descriptor.
    """

    def __init__(self, runner: RunnerFolder, memory_folder: str | None) -> None:
        self.path = ""
        self._runner = runner
        self._parents = [*filter(None, [memory_folder]), runner.path]
        self._descriptor = os.open("/", os.O_PATH)
        self._inode: int | None = None
        self._remaking = threading.Lock()
        self._has_empty_inputs = False
        with suppress(OSError):
            _remove_abandoned(self._parents[0])
        with suppress(OSError):  # tried again, and reported, for each attempt
            self._make()

    def create(self, key: Key) -> tuple[str, int]:
        """A new file's path and descriptor. The folder is made again if it was cleaned away."""
        if not self._is_in_place():
            with self._remaking:
                if not self._is_in_place():
                    self._make()
        name, flags = key_name(key), os.O_RDWR | os.O_CREAT | os.O_EXCL
        try:
            return f"{self.path}/{name}", os.open(name, flags, 0o600, dir_fd=self._descriptor)
        except FileExistsError:
            # An earlier probe of the same run left something under this name.
            self._inode = None
            raise

    def create_inputs(self, key: Key, text: str, give: Callable[[int], None]) -> str:
        """The path of a file with this text. Attempts that have no inputs all share one."""
        if text != EMPTY_INPUTS:
            return self._write(f"{key_name(key)}.inputs", text, give)
        if not self._has_empty_inputs:
            with self._remaking:
                if not self._has_empty_inputs:
                    self._write("empty.inputs", text, lambda file: os.fchmod(file, 0o444))
                    self._has_empty_inputs = True
        return f"{self.path}/empty.inputs"

    def remove(self, key: Key, inputs: str | None) -> None:
        with suppress(OSError):
            os.unlink(key_name(key), dir_fd=self._descriptor)
        if inputs and inputs != EMPTY_INPUTS:
            with suppress(OSError):
                os.unlink(f"{key_name(key)}.inputs", dir_fd=self._descriptor)

    def remove_all(self) -> None:
        if self._is_in_place():
            shutil.rmtree(self.path, ignore_errors=True)

    def _write(self, name: str, text: str, give: Callable[[int], None]) -> str:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._descriptor)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(name, flags, 0o400, dir_fd=self._descriptor), "wb") as file:
            file.write(text.encode())
            give(file.fileno())
        return f"{self.path}/{name}"

    def _is_in_place(self) -> bool:
        try:
            return os.lstat(self.path).st_ino == self._inode
        except OSError:
            return False

    def _make(self) -> None:
        name = _PREFIX + self._runner.name
        # Running jobs know the old name, so that is tried first, but another user may have it now.
        names = (name, f"{name}-{os.urandom(4).hex()}")
        *preferred, last = (f"{parent}/{name}" for parent in self._parents for name in names)
        for path in preferred:
            with suppress(OSError):
                return self._make_at(path)
        self._runner.make()
        return self._make_at(last)

    def _make_at(self, path: str) -> None:
        os.mkdir(path, 0o711)
        try:
            folder = os.open(path, _FOLDER_FLAGS)
        except OSError:
            os.rmdir(path)
            raise
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)  # for the rest of its life
        os.dup2(folder, self._descriptor, inheritable=False)
        os.close(folder)
        self._has_empty_inputs = False
        self.path, self._inode = path, os.fstat(self._descriptor).st_ino
        self._runner.link("results", path)


def _remove_abandoned(parent: str) -> None:
    """Remove what killed runners left, if their state was deleted before an agent could."""
    for name in os.listdir(parent):
        if name.startswith(_PREFIX):
            with suppress(OSError):
                _remove_if_abandoned(f"{parent}/{name}")


def _remove_if_abandoned(path: str) -> None:
    status = os.lstat(path)
    if status.st_uid == os.geteuid() and status.st_mtime < time.time() - _UNLOCKED_SECONDS:
        folder = os.open(path, _FOLDER_FLAGS)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path)
        finally:
            os.close(folder)
