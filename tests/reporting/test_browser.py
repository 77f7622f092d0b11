"""The page in headless Chromium, opened from a folder that holds nothing else."""

import csv
import io
import itertools
import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import pytest

import partsim_dask as ps
from partsim_dask.analysis.explorer import explore
from tests.reporting.pages import write_page

pytestmark = pytest.mark.service
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DESKTOP, PHONE = 1280, 360
# An address that brings a page that is already open back to its first view.
FIRST_VIEW = "#statistic=mean"


@pytest.fixture(scope="module")
def tab():
    """One tab serves all the tests, since opening one costs more than any of them."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium and put it on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        page = browser.new_context(offline=True).new_page()
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "study.zarr"
    grid = {"n_elements": [200], "n_clusters": [2, 5, 10], "fraction": [0.1, 0.2, 0.4, 0.6, 1]}
    measures = ["ari", "nmi", "nvi", "vi", "purity", "jaccard", "homogeneity"]
    sweep = ps.Sweep(
        title="What does noise do?",
        experiments=["shuffle"],
        measures=measures,
        replicates=12,
        grid=grid,
    )
    ps.run(sweep, path, client="threads", progress=False)
    return path


@pytest.fixture(scope="module")
def noise_page(store, tmp_path_factory):
    return write_page(ps.load(store), tmp_path_factory.mktemp("page"))


@contextmanager
def visit(page, path, width, view=""):
    """The page, which must log nothing, request nothing but itself, and fit the width."""
    problems = []

    def requested(request):
        if request.url != path.as_uri():
            problems.append(request.url)

    def logged(event):
        problems.append(str(event))

    listeners = {"request": requested, "console": logged, "pageerror": logged, "dialog": logged}
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri() + view)
        page.evaluate("new Promise(requestAnimationFrame)")
        yield page
        page.wait_for_function("width => document.documentElement.scrollWidth <= width", arg=width)
        assert not problems
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)


def drawn(page):
    page.locator("body[aria-busy=false]").wait_for()
    return page


def listed(page):
    """The table's rows, with the exact value behind each entry."""
    return page.locator("#explorer-table tbody tr").evaluate_all(
        "all => all.map(r => Object.fromEntries([...r.cells].map(c => [c.dataset.name, c.title])))"
    )


def traces(page):
    plots = drawn(page).locator("#explorer-chart .plot")
    return [trace for data in plots.evaluate_all("all => all.map(p => p.data)") for trace in data]


def stats_rows(partsim, store, *selection):
    status, out, _ = partsim("stats", store, "--format", "json", "--select", *selection)
    assert status == 0
    return json.loads(out)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download these rows").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8"), newline="")))


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_explorer_shows_what_partsim_stats_prints(tab, noise_page, store, partsim, width):
    with visit(tab, noise_page, width, FIRST_VIEW) as page:
        assert page.locator("h1").inner_text() == "What does noise do?"
        page.get_by_role("button", name="Select none").click()
        page.get_by_role("checkbox", name="Adjusted Rand index (ari)").check()
        page.select_option("[name=x]", "n_clusters")
        page.select_option("[name='at.fraction']", "1.0")
        expected = stats_rows(partsim, store, "measure=ari", "fraction=1")

        for name in ("n_clusters", "mean", "ci_low", "ci_high"):
            assert [float(row[name]) for row in listed(page)] == [row[name] for row in expected]
        assert page.locator("#explorer-table caption").inner_text().endswith(", 12 replicates")
        written = page.locator("#explorer-table td[data-name=mean]").all_inner_texts()
        assert list(map(float, written)) == pytest.approx([r["mean"] for r in expected], rel=1e-5)
        (curve,) = traces(page)
        assert (curve["x"], curve["y"]) == ([2, 5, 10], [row["mean"] for row in expected])
        tops = np.add(curve["y"], curve["error_y"]["array"])
        assert tops == pytest.approx([row["ci_high"] for row in expected])

        point = page.locator("#explorer-chart .point").nth(1)
        point.scroll_into_view_if_needed()
        point.hover(force=True)
        assert (
            repr(expected[1]["mean"]) in page.locator("#explorer-chart .hovertext").text_content()
        )

        flagged = ["mean near 0" in row["flags"] for row in listed(page)]
        assert any(flagged) and flagged == [row["cv_unreliable"] for row in expected]
        assert "SD / mean says nothing" in page.locator("#flag-meanings").inner_text()
        flag = page.locator("td[data-name=flags]", has_text="mean").first.bounding_box()
        assert flag["x"] + flag["width"] <= width

        page.select_option("[name=statistic]", "cv")
        assert [s.endswith("-open") for s in traces(page)[0]["marker"]["symbol"]] == flagged
        assert [float(row["cv"]) for row in listed(page)] == [row["cv"] for row in expected]


def test_the_address_keeps_the_view(tab, noise_page):
    with visit(tab, noise_page, DESKTOP, FIRST_VIEW) as page:
        page.select_option("[name=statistic]", "median")
        page.select_option("[name='at.n_clusters']", "")
        page.get_by_label("Filter").fill("vi k>2")
        page.get_by_role("button", name="median").click()
        rows, curves = listed(page), traces(page)
        page.reload()
        assert len(rows) == 10 and (listed(page), traces(page)) == (rows, curves)


def test_every_row_can_be_reached_filtered_and_downloaded(tab, noise_page, store, partsim):
    everything = stats_rows(partsim, store, "experiment=shuffle")
    with visit(tab, noise_page, DESKTOP, FIRST_VIEW) as page:
        page.select_option("[name=rows]", "all")
        means = [row["mean"] for row in listed(page)]
        page.get_by_role("button", name="Next").click()
        means += [row["mean"] for row in listed(page)]
        assert list(map(float, means)) == [row["mean"] for row in everything]
        for found, expected in zip(downloaded(page), everything, strict=True):
            for name, value in expected.items():
                text = found[name]
                assert text == str(value) or (float(text) == value if text else value is None)

        filters = {
            "vi purity k=5": lambda r: r["measure"] in ("vi", "purity") and r["n_clusters"] == 5,
            "0.10 JACC": lambda r: (r["fraction"], r["measure"]) == (0.1, "jaccard"),
            "mean > 0.5 mean<=0.8 k>2": lambda r: 0.5 < r["mean"] <= 0.8 and r["n_clusters"] > 2,
            "cv_unreliable": lambda r: r["cv_unreliable"],
        }
        for text, wanted in filters.items():
            page.get_by_label("Filter").fill(text)
            expected = [row["mean"] for row in everything if wanted(row)]
            assert expected and [float(row["mean"]) for row in listed(page)] == expected, text
        assert len(downloaded(page)) == len(expected)
        page.get_by_label("Filter").fill("(no such thing")
        assert not listed(page)


def test_the_keyboard_is_enough(tab, noise_page, store, partsim):
    with visit(tab, noise_page, DESKTOP, "#measure=ari") as page:
        page.locator("nav").get_by_role("link", name="Explorer").press("Enter")

        def press(selector, key):
            for _ in range(40):
                if page.evaluate("s => document.activeElement.matches(s)", selector):
                    return page.keyboard.press(key)
                page.keyboard.press("Tab")
            pytest.fail(f"Tab never reaches {selector}")

        press("[value=purity]", "Space")
        # With every dimension held, the measures stand side by side.
        press("[name='at.fraction']", "ArrowDown")
        for _ in range(2):
            press("[data-sort$=':mean']", "Enter")
        expected = stats_rows(partsim, store, "measure=ari,purity", "fraction=0.1", "n_clusters=5")
        means = [row["mean"] for row in expected]
        assert traces(page)[0]["x"] == means
        assert [float(row["mean"]) for row in listed(page)] == sorted(means, reverse=True)
        assert page.evaluate("document.activeElement.parentElement.ariaSort") == "descending"


def test_an_address_typed_by_hand(tab, noise_page):
    view = "#statistic=std&at.n_clusters=7&page=99&x=__proto__"
    with visit(tab, noise_page, PHONE, view) as page:
        assert "n_clusters “7”" in page.locator("#view-problems").inner_text()
        assert page.input_value("[name=statistic]") == "std" and len(listed(page)) == 60


def test_curves_that_coincide_are_seen_to(tab, noise_page):
    # Shuffling keeps both entropies equal, so that NMI and homogeneity are the same number.
    with visit(tab, noise_page, PHONE, "#measure=ari&measure=nmi&measure=homogeneity") as page:
        _, under, over = marks = [trace["marker"] for trace in traces(page)]
        assert under["size"] > over["size"] + 3
        assert len({mark["symbol"][0] for mark in marks}) == 3
        assert page.locator("#explorer-chart .overlap").all_inner_texts() == [
            "Curves that coincide exactly: Normalised mutual information (nmi); Homogeneity."
        ]


def test_the_papers_page_on_a_phone(tab, paper, tmp_path):
    with visit(tab, write_page(paper, tmp_path), PHONE) as page:
        claim = drawn(page).locator("#claim-ari-perturbation")
        assert claim.locator("h3").inner_text().startswith("does not hold")
        for link in page.locator(".claim a").all():
            caption = page.locator(f"{link.get_attribute('href')} figcaption b")
            assert caption.inner_text() == link.inner_text()
        sizes = page.locator(".plot text").evaluate_all(
            "all => all.map(text => parseFloat(getComputedStyle(text).fontSize))"
        )
        widths = page.locator(".plot").evaluate_all("all => all.map(p => p.firstChild.offsetWidth)")
        assert min(sizes) >= 11 and 300 < min(widths) <= max(widths) <= PHONE
        page.locator("#figure-4-distances a").click()
        page.locator("#explorer-table caption", has_text="Scores as distances").wait_for()
        expected = paper.partsim.distances().partsim.stats()["cv"].sel(experiment="perturbation")
        assert [float(row["cv"]) for row in listed(page)] == pytest.approx(expected.values.ravel())


def test_markup_in_names_stays_text(tab, hostile, tmp_path):
    name, ds = hostile
    title, label = "</title></script><script>alert(1)</script><!--", '<a href="x">%{y}&amp;\n",'
    ds = ds.assign_attrs(title=title).expand_dims({"<i>": [label, "</script>"]})
    view = "#" + urlencode({"source": "scores", "x": "<i>", "measure": name})
    with visit(tab, write_page(ds, tmp_path), PHONE, view) as page:
        assert page.title() == page.locator("h1").inner_text() == title
        assert "<script>" in page.locator("#failures").inner_text()
        assert "</script>" in drawn(page).locator("#explorer-chart .ytick").all_text_contents()
        point = page.locator("#explorer-chart .point").first
        point.scroll_into_view_if_needed()
        point.hover(force=True)
        hover = page.locator("#explorer-chart .hovertext").text_content()
        assert name in hover and '<a href="x">%{y}&amp;' in hover
        assert page.locator("img, svg a, i:not(.small i)").count() == 0
        assert page.locator("script").count() == 3
        first = downloaded(page)[0]
        assert (first["measure"], first["<i>"]) == (f"'{name}", label)


def test_the_explorer_in_a_notebooks_frame(tab, store, partsim, tmp_path):
    explorer = explore(ps.load(store), measures=["vi"], x="n_clusters", fraction=0.2)
    (path := tmp_path / "notebook.html").write_text(explorer._repr_html_(), "utf-8")
    with visit(tab, path, DESKTOP) as page:
        frame = page.frame_locator("iframe")
        frame.locator("[name=statistic]").select_option("std")
        expected = stats_rows(partsim, store, "measure=vi", "fraction=0.2")
        assert traces(frame)[0]["y"] == [row["std"] for row in expected]


def test_the_labels_of_uneven_sizes_do_not_overlap(tab, tmp_path):
    grid = {"n_elements": [1e3, 1e5, 1e7, 3e7], "n_clusters": 2}
    sweep = ps.Sweep(experiments=["random"], measures=["ari"], replicates=3, grid=grid)
    ds = ps.run(sweep, client="threads", progress=False)
    with visit(tab, write_page(ds, tmp_path), PHONE) as page:
        boxes = [
            tick.bounding_box() for tick in drawn(page).locator("#explorer-chart .xtick").all()
        ]
        assert len(boxes) > 1
        assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))
