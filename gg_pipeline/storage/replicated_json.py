"""JSON documents stored as several checksummed replicas."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xxhash

from gg_pipeline.storage.files import replace_atomically

Document = dict[str, Any]


def write_replicas(paths: Sequence[Path], document: Document) -> None:
    """Write `document` with its checksum to each of `paths`, in order."""
    text = json.dumps(document | {"checksum": _compute_checksum(document)})
    for path in paths:
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(text, "utf-8")


def read_replicas(paths: Sequence[Path]) -> list[Document]:
    """Return the documents in those of `paths` that exist and match their checksum."""
    documents = (parse_document(path) for path in paths)
    return [d for d in documents if d.pop("checksum", None) == _compute_checksum(d)]


def parse_document(path: Path) -> Document:
    """Return the JSON object in `path`, or an empty one if it is missing or malformed."""
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}


def _compute_checksum(document: Document) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(document).encode())
