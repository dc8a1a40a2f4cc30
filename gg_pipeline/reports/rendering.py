"""Render the Jinja templates, and convert frames to the records that they take."""

from __future__ import annotations

import base64
import hashlib
import re
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from gg_pipeline.reports import formatting, labels
from gg_pipeline.reports.file_names import page_name
from gg_pipeline.visualization import theme

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup

Record = dict[str, Any]
_COMMAND = re.compile(r"`(gg [\w .=-]+)`")


def to_records(frame: pd.DataFrame) -> list[Record]:
    """Return one dictionary per row, with None for each missing value."""
    names = [str(name) for name in frame.columns]
    cells = frame.to_numpy(object, copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, row, strict=True)) for row in cells]


def to_single_record(frame: pd.DataFrame) -> Record | None:
    """Return the first row as a dictionary, or None if `frame` is empty."""
    return next(iter(to_records(frame.head(1))), None)


def render_template(template_name: str, **variables: object) -> str:
    """Render a template. Every string in `variables` is escaped."""
    return _create_environment().get_template(template_name).render(variables)


def _format_message(message: str, max_length: int) -> Markup:
    """Truncate and escape a message, and put each quoted `gg` command in a code element."""
    from markupsafe import Markup, escape

    truncated = message if len(message) <= max_length else f"{message[:max_length]}…"
    # Substituting in a Markup instead of a str would escape the inserted tags.
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(truncated))))


def _hash_script(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


@cache
def _create_environment() -> Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gg_pipeline.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(theme=theme, labels=labels)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters.update(
        number=formatting.format_number,
        percent=formatting.format_percent,
        quantity=formatting.format_count,
        p_value=formatting.format_p_value,
        date=formatting.format_date,
        date_range=formatting.format_date_range,
        local_time=formatting.format_local_time,
        message=_format_message,
        page_name=page_name,
        script_hash=_hash_script,
    )
    return environment
