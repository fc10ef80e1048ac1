"""The report as a browser shows it. The browser's tests need chromium on PATH."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import graphinv as gi
import wick
from wick.cli import app
from wick.report import report_html, write_report

HOSTILE = '</td></template><img src=x onerror="document.title=1"> & <script>x()</script>'
HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const shown = () => all("#observables tbody tr");
const place = (name) => all("#observables th").findIndex((th) => th.textContent.trim() === name);
const column = (name) => shown().map((row) => row.cells[place(name)].innerText.trim());
const sortBy = (name) => (all("#observables th")[place(name)].firstChild.click(), column(name));
const filter = (text) => {
  all("#filter")[0].value = text;
  all("#filter")[0].dispatchEvent(new Event("input"));
};
"""


@pytest.fixture
def browse(tmp_path):
    """Open a page in headless Chromium, and give the value of a JavaScript expression there."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium")

    def evaluate(page, expression):
        script = f"{HELPERS} document.body.textContent = JSON.stringify({expression});"
        probed = tmp_path / "probed.html"
        probed.write_text(page.replace("</body>", f"<script>{script}</script></body>"), "utf-8")
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync dump-dom"
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags += " no-sandbox"
        command = [chromium, *[f"--{flag}" for flag in flags.split()]]
        command += [f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()]
        dump = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
        return json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))

    return evaluate


def heavy_tailed(*shape):
    return np.random.default_rng(0).standard_t(5, size=(*shape, 5, 5))


def test_the_command_writes_a_page_that_sorts(tmp_path, browse):
    np.save(tmp_path / "data.npy", heavy_tailed(200))
    arguments = ["gaussianity", tmp_path / "data.npy", "--set", "pimo28", "--simulations", 0]
    assert app.run([*arguments, "-o", tmp_path / "report.html"]) == 0
    table = wick.gaussianity(heavy_tailed(200), gi.observable_set("pimo28"), simulations=0)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not re.findall(r"src=|href=\"[^#]|url\(|@import", page)
    seen = browse(
        page,
        """{
        verdict: all("#verdict")[0].innerText,
        parameters: all("#parameters tbody tr").map((row) => row.innerText),
        dots: all("#plot circle").length,
        marked: all("#plot circle.marked").length,
        drawn: shown().map((row) => row.querySelector("use").getBBox().width > 10),
        titles: shown().map((row) => all(row.querySelector("use").href.baseVal + " title")[0]
            .textContent),
        first: column("observable"),
        up: sortBy("z"), down: sortBy("z"), byZ: column("observable"),
        asked: (sortBy("#"), column("observable")),
        fetched: performance.getEntriesByType("resource").length}""",
    )
    verdict, by_size = table.attrs["verdict"], table.sort_values("normalized_difference")
    assert seen["verdict"] == verdict["text"]
    assert (seen["dots"], seen["marked"], seen["fetched"]) == (28, verdict["rejected"], 0)
    shown = {line.split()[0]: float(line.split()[1]) for line in seen["parameters"]}
    assert shown == pytest.approx(table.attrs["model"]["parameters"], rel=1e-4)
    assert seen["drawn"] == [True] * 28
    assert seen["titles"] == seen["first"]
    assert seen["first"][:15] == list(by_size.index[:-16:-1])
    z = [f"{value:.2f}" for value in table["z"].dropna().sort_values()]
    missing = ["\N{EN DASH}"] * 13
    assert (seen["up"], seen["down"]) == (z + missing, z[::-1] + missing)
    assert seen["byZ"][0] == table["z"].idxmax()
    assert seen["asked"] == list(table.index)


def test_many_groups_with_labels_that_look_like_markup(browse):
    labels = [HOSTILE, *[f"run {number}" for number in range(10)]]
    by = {"<b>kind": np.repeat(labels, 10)}
    table = wick.gaussianity(heavy_tailed(110), gi.observables(3), by=by, simulations=0)
    seen = browse(
        report_html(table, HOSTILE),
        """{
        title: document.title,
        injected: all("img, b").length + all("script").length - 2,
        groups: all("#groups tbody td:first-child").map((cell) => cell.textContent),
        parameters: all("#parameters tbody tr").length,
        atFirst: shown().length,
        largest: (sortBy("#"), sortBy("#")[0]),
        found: (all("#plot circle[data-row='1']")[0]
            .dispatchEvent(new Event("click", {bubbles: true})), all(".found td")[0].innerText),
        afterMore: (all("#more")[0].click(), shown().length),
        filtered: (filter("ONERROR"), column("group"))}""",
    )
    titles = [f"<b>kind {label}" for label in labels]
    assert (seen["title"], seen["injected"], seen["groups"]) == (HOSTILE, 0, titles)
    assert (seen["parameters"], seen["atFirst"], seen["afterMore"]) == (11 * 13, 500, 572)
    assert (seen["largest"], seen["found"]) == ("572", "1")
    assert seen["filtered"] == [f"<b>kind {HOSTILE}"] * 52


def test_unequal_indices_are_pictured(browse):
    matrices = heavy_tailed(100)
    assert 'id="entries"' not in report_html(wick.gaussianity(matrices, "pimo10", simulations=0))
    matrices[:, 1, 3] += 4
    table = wick.gaussianity(matrices, simulations=0)
    seen = browse(
        report_html(table.iloc[:5]),
        """all("#entries figure").map((figure) => {
          const darkest = figure.querySelector("path:last-of-type").getBBox();
          return [figure.innerText.trim().split(" of ")[0], darkest.y, darkest.x];
        })""",
    )
    assert seen[0] == ["Means", 1, 3]
    assert seen[1][0] == "Standard deviations"


def test_a_large_diagonal_leaves_the_colours_to_the_other_entries():
    matrices = heavy_tailed(100) + 1000 * np.eye(5)
    matrices[:, 1, 3] += 4
    page = report_html(wick.gaussianity(matrices, simulations=0))
    assert float(re.search(r"to (\S+) \(orange\)", page)[1]) < 5


def test_what_is_missing_is_said():
    ensembles = {"walk": heavy_tailed(30).cumsum(axis=0), "one": heavy_tailed()}
    page = report_html(wick.compare(ensembles, "pimo10", simulations=0))
    assert page.count('<td class="text">cannot be judged') == 1
    assert "Left out for want of a finite value: 10." in page


def test_several_ensembles_of_several_matrices():
    pair = dict(zip("MN", heavy_tailed(2, 20), strict=True))
    page = report_html(wick.compare({"a": pair, "b": pair}, ["M_ij N_ji^2"], simulations=0))
    assert "of M, N (general, 41 parameters) fitted to each of 2 groups" in page
    assert page.count("<use ") == 2
    assert "XH_12_M_N" in page


def test_tables_with_little_in_them():
    one = report_html(wick.gaussianity(heavy_tailed(), "ij,jk,ki", simulations=0))
    assert "fitted to 1 matrix, D =" in one
    assert ">z</text>" in one
    constant = report_html(wick.gaussianity(np.ones((3, 4, 4)), "ij,jk,ki", simulations=0))
    assert "nothing to plot" in constant
    model = wick.fit(heavy_tailed(50))
    given = report_html(wick.gaussianity(heavy_tailed(9), "ij", model=model, simulations=0))
    assert "Parameters of the given model" in given


def test_another_table_is_refused(tmp_path):
    table = wick.parameter_table(heavy_tailed(9))
    with pytest.raises(gi.InputError, match=r"wick\.gaussianity"):
        write_report(table, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
