"""How long after its slot a job starts. The delay is stable, so that it can be foretold."""

from hashlib import blake2b


def jittered(slot: int, job: str, jitter: float, seed: str | None) -> float:
    digest = blake2b((seed or f"{job} {slot}").encode(), digest_size=4).digest()
    return slot + jitter * (int.from_bytes(digest) / 2**32)
