"""The page's files, read from the package when the first browser asks."""

import hashlib
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

FOLDER = Path(__file__).parent / "static"
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Asset(NamedTuple):
    body: bytes
    media_type: str


class Assets(NamedTuple):
    page: Asset
    by_address: dict[str, Asset]


@cache
def assets() -> Assets:
    """All files, at addresses that hold a hash of them all, so a browser may keep them for good."""
    files = {
        str(path.relative_to(FOLDER)): Asset(path.read_bytes(), MEDIA_TYPES[path.suffix])
        for path in sorted(FOLDER.rglob("*"))
        if path.suffix in MEDIA_TYPES
    }
    digest = hashlib.sha256(b"".join(asset.body for asset in files.values()))
    root = f"/static/{digest.hexdigest()[:12]}"
    # Naming every module up front saves a round trip for each level of imports.
    links = [
        f'<link rel="{relation}" href="{root}/{name}">'
        for suffix, relation in ((".css", "stylesheet"), (".js", "modulepreload"))
        for name in files
        if name.endswith(suffix)
    ]
    page = Template((FOLDER / "index.html").read_text("utf-8"))
    return Assets(
        Asset(page.substitute(root=root, links="\n    ".join(links)).encode(), "text/html"),
        {f"{root}/{name}": asset for name, asset in files.items()},
    )
