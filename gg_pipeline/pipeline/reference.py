"""Read, pin and unpin the fleet reference."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from pydantic import ValidationError

from gg_pipeline.exceptions import GGError, InputError
from gg_pipeline.risk import Reference
from gg_pipeline.schemas.operations import PINNED_REFERENCE, REFERENCE, REFIT_REQUESTS
from gg_pipeline.storage.store import Store

_MAX_FILE_BYTES = 20_000_000


def parse_reference(rows: pa.Table) -> Reference | None:
    """Return the reference in the rows of `reference` or `pinned_reference`, if there is one."""
    return Reference.model_validate_json(rows["content"][0].as_py()) if len(rows) else None


def format_reference(reference: Reference | None) -> list[dict[str, str]]:
    """Return `reference` as the rows of `reference` or `pinned_reference`."""
    return [{"content": reference.model_dump_json()}] if reference else []


def require_reference(store: Store) -> Reference:
    """Return the reference of the published scores, or raise an error that says how to get one."""
    if reference := parse_reference(store.open_published().read(REFERENCE)):
        return reference
    raise GGError("There is no reference yet: `gg run` fits one from three or more drivers.")


def pin_reference(store: Store, reference: Reference | None) -> None:
    """Commit `reference` as the one that runs must use. None removes the pin."""
    store.write(PINNED_REFERENCE, format_reference(reference))
    store.commit()


def request_refit(store: Store) -> None:
    """Commit the removal of the pin, and a request that the next run fit a new reference."""
    store.write(REFIT_REQUESTS, [{"requested_at": datetime.now(UTC).isoformat()}])
    pin_reference(store, None)


def read_reference(path: Path) -> Reference:
    """Read a file that `gg reference export` wrote."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is too large to be a reference.")
    try:
        return Reference.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
        raise InputError(f"{path} is not a reference that this release reads ({cause}).") from None
