"""One pair, written in every layout, gives its score or a refusal, and never another score."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from tests.labels.writers import (
    ARI,
    EFFORT,
    LINKED,
    NUMBERED,
    TABLES,
    TEXTS,
    A,
    B,
    elements,
    follow_advice,
    member_lines,
    table_lines,
    write,
)

LAYOUTS = [*TABLES, *TEXTS]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines_of(layout, rows):
    return table_lines(*TABLES[layout](rows)) if layout in TABLES else TEXTS[layout](rows)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("truth", ["ids", "plain", "the same"])
def test_every_layout_is_scored_directly_or_after_its_advice(partsim, layout, truth):
    a, b = elements(A), elements(B)
    shuffled = [b[i] for i in (7, 2, 10, 0, 5, 11, 3, 8, 1, 6, 9, 4)]
    first = write("a.txt", lines_of(layout if truth == "the same" else truth, a))
    found, messages = follow_advice(partsim, first, write("b.txt", lines_of(layout, shuffled)))
    assert found and found["scores"] == {"ari": ARI}, messages
    assert len(messages) <= 1 + (truth == "plain")


@st.composite
def saved(draw, name, layouts, labels, id_pattern):
    layout = draw(st.sampled_from(layouts))
    names = draw(st.sampled_from([None, ["T cell", "B", "NK", "Mono", "pDC"], [7, 100, 3, 5, 1]]))
    rows = draw(st.permutations(elements(labels, id_pattern, names)))
    sign = draw(st.sampled_from(",;\t| "))
    if table := (TABLES | LINKED).get(layout):
        header, cells = table(rows)
        order = draw(st.permutations(range(len(cells[0]))))
        lines = table_lines(header, cells, sign, order)
    else:
        lines = member_lines(rows, sign) if layout == "member lines" else TEXTS[layout](rows)
    lines = draw(st.sampled_from([[], [], ["Results of run 3", ""], ["# a comment"], [""]])) + lines
    if draw(st.integers(0, 3)) == 3:
        lines.insert(draw(st.integers(1, len(lines))), "")
    return (
        name + draw(st.sampled_from([".txt", ".csv"])),
        lines,
        draw(st.sampled_from(["\n", "\r\n"])),
    )


@st.composite
def pairs(draw):
    n = draw(st.integers(8, 16))
    a = draw(st.lists(st.integers(0, 2), min_size=n, max_size=n))
    # Related clusterings, because unrelated ones score much the same however they are paired.
    changes = draw(st.dictionaries(st.integers(0, n - 1), st.integers(0, 4)))
    b = [changes.get(i, label) for i, label in enumerate(a)]
    pattern = draw(st.sampled_from(["{}", "{}", "seq_{}", "1{:02}7"]))
    layouts = [layout for layout in LAYOUTS if pattern == "{}" or layout not in NUMBERED]
    layouts = draw(st.sampled_from([layouts] * 5 + [list(LINKED)]))
    files = [draw(saved(name, layouts, each, pattern)) for name, each in (("a", a), ("b", b))]
    return adjusted_rand_score(a, b), files


@settings(max_examples=100 * EFFORT)
@given(pairs())
def test_no_layout_and_no_advice_gives_another_score(partsim, pair):
    expected, files = pair
    found, messages = follow_advice(partsim, *(write(*file) for file in files))
    # The advice for an empty row is first to remove it, which this user does not do.
    if found and not any("is no element, remove it" in message for message in messages):
        assert found["scores"]["ari"] == pytest.approx(expected, abs=1e-12), messages
