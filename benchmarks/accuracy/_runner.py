"""Discover the accuracy trials, and check or rewrite their tables in a Markdown page."""

import difflib
import importlib
import pkgutil
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType

DATA_KINDS = ("real", "simulated")


def discover_topics(package: ModuleType) -> dict[str, ModuleType]:
    """Return the modules `<topic>` of `package` that define `measure_<topic>`, by topic."""
    modules = {
        module.name: importlib.import_module(f"{package.__name__}.{module.name}")
        for module in pkgutil.iter_modules(package.__path__)
        if not module.name.startswith("_")
    }
    return {name: module for name, module in modules.items() if hasattr(module, f"measure_{name}")}


def format_table(topic: str, rows: Iterable[tuple[str, object, str]]) -> str:
    """Return the Markdown table of `rows` and its command, between the markers of `topic`."""
    lines = []
    for figure, value, data_kind in rows:
        if data_kind not in DATA_KINDS:
            raise ValueError(f"{figure!r} has data kind {data_kind!r}; expected {DATA_KINDS}")
        text = f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)
        cells = (cell.replace("|", r"\|") for cell in (figure, text, data_kind))
        lines.append(f"| {' | '.join(cells)} |")
    if not lines:
        raise ValueError(f"measure_{topic} returned no rows")
    header = [f"<!-- {topic} -->", "", "| Figure | Value | Data |", "|---|---|---|"]
    footer = ["", f"`python -m benchmarks.accuracy {topic}`", f"<!-- /{topic} -->"]
    return "\n".join([*header, *lines, *footer])


def replace_table(page: str, topic: str, table: str, title: str) -> str:
    """Return `page` with `table` at the markers of `topic`, or else in a new section `title`."""
    pattern = f"<!-- {topic} -->(.*?<!-- /{topic} -->)?"
    updated, match_count = re.subn(pattern, lambda _: table, page, flags=re.DOTALL)
    return updated if match_count else f"{page}\n## {title}\n\n{table}\n"


def find_documented_topics(page: str) -> list[str]:
    """Return the topics that have a table in `page`."""
    return re.findall(r"<!-- (\w+) -->", page)


def run_topics(
    modules: Mapping[str, ModuleType], topics: Sequence[str], page_path: Path, write: bool
) -> list[str]:
    """Measure each of `topics`, and return those that failed or disagree with the page.

    Args:
        modules: The trial modules, by topic.
        topics: The topics to run. One with no module fails.
        page_path: The Markdown page that holds the tables.
        write: Whether to rewrite a table that differs instead of reporting it.
    """
    failed_topics = []
    for topic in topics:
        try:
            if topic not in modules:
                raise LookupError(f"no measure_{topic}() in {topic}.py; topics: {list(modules)}")
            table = format_table(topic, getattr(modules[topic], f"measure_{topic}")())
        except Exception:
            traceback.print_exc()
            failed_topics.append(topic)
            continue
        print(table, end="\n\n", flush=True)
        page = page_path.read_text(encoding="utf-8")
        title = (modules[topic].__doc__ or topic).splitlines()[0].rstrip(".")
        updated = replace_table(page, topic, table, title)
        if write:
            page_path.write_text(updated, encoding="utf-8")
        elif updated != page:
            versions = page.splitlines(), updated.splitlines()
            diff = difflib.unified_diff(*versions, page_path.name, "measured", n=0, lineterm="")
            print(*diff, sep="\n", end="\n\n")
            failed_topics.append(topic)
    return failed_topics
