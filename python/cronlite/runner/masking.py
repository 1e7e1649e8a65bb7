"""Hides the values of an `env_file` in a stream of output."""

import os
from collections.abc import Iterable

MASK = b"***"
MIN_SECRET_LENGTH = 8


class Masker:
    """Holds back only an ending that could grow into a secret, so a followed log stays live."""

    def __init__(self, values: Iterable[str]) -> None:
        # Each line of a key counts too: tools indent such a value, or print a part of it.
        texts = {text for value in values for text in (value, *value.split("\n"))}
        self._secrets = [os.fsencode(text) for text in texts if len(text) >= MIN_SECRET_LENGTH]
        self._held = b""
        self._covered = 0
        """How many of the held bytes belong to a mask that has already gone out."""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        if not self._secrets:
            return data
        data = self._held + data
        safe = len(data) if last else min(_open_ending(data, secret) for secret in self._secrets)
        masked, position = self._mask(data, self._covered, safe)
        self._held, self._covered = data[safe:], max(position - safe, 0)
        return masked

    def mask_whole(self, data: bytes) -> bytes:
        """Mask something that is no part of the stream."""
        return self._mask(data, 0, len(data))[0]

    def _mask(self, data: bytes, position: int, stop: int) -> tuple[bytes, int]:
        """`data[position:stop]` masked, and where the last secret that starts there ends."""
        pieces = []
        for start, end in self._find(data):
            if start >= stop:
                break
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        pieces.append(data[position:stop])
        return b"".join(pieces), position

    def _find(self, data: bytes) -> list[tuple[int, int]]:
        """Every place where a secret stands, overlapping ones too."""
        spans = []
        for secret in self._secrets:
            start = -1
            while (start := data.find(secret, start + 1)) >= 0:
                spans.append((start, start + len(secret)))
        return sorted(spans)


def _open_ending(data: bytes, secret: bytes) -> int:
    """Where the longest ending of `data` that is an unfinished `secret` starts."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[0], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)
