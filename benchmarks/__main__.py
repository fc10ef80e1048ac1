"""Run the benchmarks and print a Markdown table: ``python -m benchmarks [TOPIC ...]``."""

import compileall
import platform
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import graphinv
import wick
from benchmarks.harness import Row
from graphinv._support.threads import resolve_workers
from graphinv.contraction.cpu.simd import LANES

TOPICS = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef run(" in path.read_text("utf-8")
]


def line(row: Row) -> str:
    unit = row.unit if row.unit in ("x", "%", "") else f" {row.unit}"
    bounds = [(">=", row.at_least), ("<=", row.at_most)]
    target = ", ".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
    verdict = "" if row.met else " **missed**"
    value = f"{row.value:,.0f}" if row.value >= 100 else f"{row.value:.3g}"
    return f"| {row.work} | {value}{unit} | {target}{verdict} | {row.detail} |"


def main(topics: list[str]) -> None:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"no benchmark is named {', '.join(unknown)}; choose from {', '.join(TOPICS)}")
    for package in (graphinv, wick):  # as pip does, so that cold times are those of an install
        compileall.compile_dir(package.__path__[0], quiet=1)
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(
        f"{platform.machine()}, {resolve_workers(None)} cores, {LANES} SIMD lanes; "
        f"Python {platform.python_version()}, NumPy {np.__version__}, {blas['internal_api']} "
        f"{blas['version']} with the {blas.get('architecture', 'default')} kernel"
    )
    for topic in topics:
        print(f"\n### {topic.replace('_', ' ').capitalize()}\n")
        print("| work | measured | target | detail |\n|---|---|---|---|")
        for row in import_module(f"benchmarks.{topic}").run():
            print(line(row), flush=True)


main(sys.argv[1:] or TOPICS)
