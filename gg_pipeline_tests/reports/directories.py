"""Simulated data directories, and reading their pages."""

import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import pandas as pd

from gg_pipeline.pipeline import reporting
from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.partitions import open_published_store
from gg_pipeline.pipeline.publishing import update_warehouse
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.run import open_run
from gg_pipeline.reports import FLEET_PAGE_TABLES, ReportContext, page_name
from gg_pipeline.settings import Settings
from gg_pipeline.storage.paths import DataDirectory

HOSTILE_IDS = [
    "007",
    "O'Brien",
    "José",
    "josé",
    "a,b",
    "../x",
    "<script>alert(1)</script>",
    "=1+1",
    r"$\frac{运}$ {{ 7*7 }}",
    "x" * 300,
]


def create_data_directory(path):
    (path / "recordings").mkdir(parents=True, exist_ok=True)
    (path / "settings.toml").write_text("[operations]\nworkers = 1\n")
    return DataDirectory(path)


def copy_directory(directory, path):
    return DataDirectory(shutil.copytree(directory.root, path / "copy", symlinks=True))


def run_and_render(directory, *drivers):
    with open_run(directory, RunOptions(frozenset(drivers) or None)) as run:
        update_warehouse(run)
        return reporting.render_reports(run)


def read_table(directory, declaration):
    return open_published_store(directory).read_frame(declaration)


def get_page_path(directory, driver_id=None):
    return directory.reports / (f"drivers/{page_name(driver_id)}" if driver_id else "index.html")


def get_file_stamps(directory):
    files = (path for path in directory.reports.rglob("*") if path.is_file())
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


class Page(HTMLParser):
    """A page's visible words, and its elements."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._words = [], []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    @classmethod
    def read(cls, directory, driver_id=None):
        return cls(get_page_path(directory, driver_id).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem not in ("style", "script"):
            self._words.append(data)

    def find_elements(self, attribute, value):
        return [found for _, found in self.elements if found.get(attribute) == value]

    @property
    def links(self):
        return [unquote(found["href"]) for tag, found in self.elements if tag == "a"]


def build_fleet_context(directory, copy_count=1):
    """Return the input of the fleet's page, with each driver repeated under suffixed ids."""
    store, tables = open_published_store(directory), {}
    for name in FLEET_PAGE_TABLES:
        rows = store.read_frame(TABLES[name])
        if "driver_id" in rows and copy_count > 1:
            rows = rows.loc[rows.index.repeat(copy_count)].reset_index(drop=True)
            rows["driver_id"] += "-" + pd.Series(rows.index % copy_count).astype("str")
        tables[name] = rows
    return ReportContext(tables, Settings(), parse_reference(store.read(TABLES["reference"])))
