"""Opens the pages that matrix/html.test has made in the current folder."""

from itertools import groupby
from pathlib import Path

from harness.browser import browser_page, visit
from pages import click, follow, irdump, irdump_json, lines, press, same, scroll, step, texts


def a_long_trace(page):
    steps = irdump_json("log", "iree.trace")["steps"]
    changed = [it["number"] for it in steps if it["changed"]]
    assert len(steps) > 1000
    visit(page, Path("iree.html"))
    visited = [step(page)]
    for _ in changed[1:]:
        press(page, "J")
        visited.append(step(page))
    same(sorted(visited), changed)
    # However threads interleaved them, the steps that compile a dispatch are together.
    symbols = [steps[number - 1]["anchor"]["symbol"] or "" for number in visited]
    dispatches = [symbol for symbol in symbols if "_matmul" in symbol]
    assert len(list(groupby(dispatches))) <= 4 * len(set(dispatches))
    press(page, "l")
    for number in changed[::25]:
        follow(page, f"step={number}&view=after")
        same(page.text_content("#heading h2"), steps[number - 1]["pass"]["argument"])
        same(len(texts(page, ".step[aria-current=true]")), 1)
        same(
            lines(page)[-1][:80],
            irdump("show", "iree.trace", number).splitlines()[len(lines(page)) - 1][:80],
        )

    number = next(it["number"] for it in steps if it["pass"]["argument"] == "iree-convert-to-llvm")
    # Another thread's step may come between.
    later = next(it for it in steps[number:] if it["anchor"] == steps[number - 1]["anchor"])
    follow(page, f"step={later['number']}&view=after")
    click(page, page.locator("#code .op", has_text="llvm.func").first)
    same(step(page), number)
    assert "llvm.func" in lines(page, ".chosen.added")[0]

    page.fill("#search", "linalg.matmul")
    page.click("#search-steps")
    page.wait_for_selector("#side-note:text('Added or removed')")
    assert 0 < len(texts(page, ".step")) < len(changed)


def a_large_module(page):
    expected = irdump("show", "large.trace", 1).splitlines()
    assert len(expected) > 100_000
    visit(page, Path("large.html"), "#step=1&view=split")
    assert lines(page, ".added") and lines(page, ".removed")
    press(page, "a")
    scroll(page, "#code", 10**9)
    same(lines(page), expected[-len(lines(page)) :])
    assert 20 < len(lines(page)) < 100
    page.fill("#search", "@f73(")
    page.press("#search", "Enter")
    page.wait_for_selector(".chosen .found")
    click(page, page.locator(".chosen .value").first)
    assert "used on 400 lines" in page.text_content("#inspector")


with browser_page() as page:
    a_long_trace(page)
    a_large_module(page)
