"""The settings and table references follow from the declarations. Run this file to rewrite them."""

import json
from pathlib import Path

import pytest

from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"


def settings_page():
    lines = [
        "# Settings",
        "",
        "`settings.toml` in the data directory is optional, and so is every key. An unknown key",
        "is an error. The next run recomputes just the stages that a changed setting affects.",
        "",
        '```toml\n[reading]\ntimezone = "Europe/Paris"\n\n[operations]\nnightly_at = "03:30"\n```',
    ]
    for name, section in Settings():
        lines += [
            "",
            f"## `[{name}]`",
            "",
            section.__doc__,
            "",
            "| Key | Default | Meaning |",
            "|---|---|---|",
        ]
        for key, field in type(section).model_fields.items():
            value = round(field.default, 3) if isinstance(field.default, float) else field.default
            default = "" if value in (None, {}) else f"`{json.dumps(value)}`"
            lines.append(f"| `{key}` | {default} | {field.description} |")
    return "\n".join([*lines, ""])


def tables_page():
    lines = [
        "# Tables",
        "",
        "What `warehouse.duckdb` holds; the same text is in its comments. Shares run from 0 to 1.",
        "`raw_recordings` and `cleaned_accelerations` are views over files in `store/`.",
    ]
    for table in PUBLISHED:
        lines += [
            "",
            f"## `{table.name}`",
            "",
            table.description,
            "",
            "| Column | Type | Meaning |",
            "|---|---|---|",
        ]
        lines += [f"| `{c.name}` | {c.type} | {c.description} |" for c in table.columns]
    return "\n".join([*lines, ""])


PAGES = {"settings.md": settings_page, "tables.md": tables_page}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_up_to_date(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), f"run python {__file__}"


if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), "utf-8")
