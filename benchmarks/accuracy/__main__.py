"""Run the accuracy trials and compare their figures with docs/validation.md."""

import argparse

from threadpoolctl import threadpool_limits

from benchmarks import accuracy
from benchmarks.accuracy._runner import discover_topics, find_documented_topics, run_topics

PAGE_PATH = accuracy.REPOSITORY_DIRECTORY / "docs" / "validation.md"

if __name__ == "__main__":
    modules = discover_topics(accuracy)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(modules))
    parser.add_argument("--write", action="store_true", help="rewrite the tables that differ")
    arguments = parser.parse_args()
    documented_topics = find_documented_topics(PAGE_PATH.read_text(encoding="utf-8"))
    topics = arguments.topics or list(dict.fromkeys([*documented_topics, *modules]))
    with threadpool_limits(1):
        failed_topics = run_topics(modules, topics, PAGE_PATH, arguments.write)
    if failed_topics:
        raise SystemExit(f"Failed or different from {PAGE_PATH.name}: {', '.join(failed_topics)}")
