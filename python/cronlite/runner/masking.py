"""Hides the values of an `env_file` in a stream of output, behind their names: `***TOKEN***`."""

import os
from collections.abc import Mapping

MIN_SECRET_LENGTH = 8


class Masker:
    """Holds back only trailing bytes that could start a secret, so a followed log stays live."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        # Each line of a multi-line value is masked too: tools indent it, or print a part.
        self._masks = {
            os.fsencode(text): f"***{name}***".encode()
            for name, value in variables.items()
            for text in (value, *value.split("\n"))
            if len(text) >= MIN_SECRET_LENGTH
        }
        self._held = b""
        self._already_masked = 0
        """How many of the held bytes belong to a mask that has already gone out."""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        if not self._masks:
            return data
        data = self._held + data
        safe = len(data) if last else min(_partial_match(data, secret) for secret in self._masks)
        masked, position = self._mask(data, self._already_masked, safe)
        self._held, self._already_masked = data[safe:], max(position - safe, 0)
        return masked

    def mask_whole(self, data: bytes) -> bytes:
        """Mask a complete text, without touching the stream's state."""
        return self._mask(data, 0, len(data))[0]

    def _mask(self, data: bytes, position: int, stop: int) -> tuple[bytes, int]:
        """`data[position:stop]` masked, and where the last secret that starts there ends."""
        pieces = []
        for start, end in self._find(data):
            if start >= stop:
                break
            if start >= position:
                pieces += [data[position:start], self._masks[data[start:end]]]
            position = max(position, end)
        pieces.append(data[position:stop])
        return b"".join(pieces), position

    def _find(self, data: bytes) -> list[tuple[int, int]]:
        """Where each secret stands, overlapping ones too; at one place, the longest first."""
        spans = []
        for secret in self._masks:
            start = -1
            while (start := data.find(secret, start + 1)) >= 0:
                spans.append((start, start + len(secret)))
        return sorted(spans, key=lambda span: (span[0], -span[1]))


def _partial_match(data: bytes, secret: bytes) -> int:
    """Where the longest ending of `data` that is an unfinished `secret` starts."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[0], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)
