"""Opens the pages that failures.test has made in the current folder."""

from itertools import dropwhile
from pathlib import Path

from harness.browser import browser_page, visit
from pages import click, irdump, lines, press, same, texts


def a_core_has_its_report_beside_its_ir(page):
    visit(page, Path("crash.html"))
    printed = Path("crash.mlir").read_text().splitlines()
    same(lines(page), list(dropwhile(lambda line: line.startswith("// irdump:"), printed)))
    assert '"async.runtime.create"' in lines(page, ".culprit")[0]
    assert "SIGSEGV" in page.title() and not page.is_visible("#side")

    def letters(text):
        return "".join(filter(str.isalnum, text))

    same(letters(page.text_content("#report")), letters(Path("crash.txt").read_text()))
    click(page, page.locator("#code .culprit .value"))
    assert "async.runtime.create" in texts(page, ".defined")[0]
    press(page, "r")
    assert not page.is_visible("#report")


def a_crashed_trace_opens_at_the_crash(page):
    visit(page, Path("crash-trace.html"))
    same(texts(page, ".step.failed[aria-current=true] .clip"), ["convert-async-to-llvm"])
    assert "SIGSEGV" in page.text_content("#report")


def markup_stays_text(page):
    def shows(selector, text):
        assert text in page.text_content(selector), page.text_content(selector)
        same(page.locator("img, i, svg:not(#plot svg), script:not([type])").count(), 0)

    visit(page, Path("markup.html"), "#view=before")
    same(lines(page), irdump("show", "markup.trace", 1, "--before").splitlines())
    shows("#command", "<img src=x onerror=alert(0)>.mlir")
    shows("#steps", "<img src=x onerror=alert(1)>")
    shows("#heading", "<img src=x onerror=alert(1)>")
    click(page, page.locator("#code .op", has_text="arith.addi"))
    shows("#inspector", "</script><script>alert(2)</script>")
    page.fill("#search", "<svg onload=alert(3)>")
    same(texts(page, ".found"), ["<svg onload=alert(3)>"])
    page.fill("#search", "")
    click(page, page.get_by_role("button", name="Patterns"))
    shows("#patterns", "<img src=x onerror=alert(0)>")

    visit(page, Path("markup-core.html"))
    shows("#code", "</script><!-- &amp; <script>alert(4)//")
    shows("#report", "<img src=x onerror=alert(0)>.mlir")
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert "default-src 'none'" in policy and "unsafe" not in policy


def a_trace_without_steps_shows_its_ir(page):
    visit(page, Path("empty.html"))
    assert "@twice" in "".join(lines(page)) and not page.is_visible("#side")
    press(page, "j", "n")


def a_cut_page_says_so(page):
    Path("cut.html").write_text(Path("markup.html").read_text()[:-40])
    visit(page, Path("cut.html"))
    assert "cut off or damaged" in page.text_content("#warnings")


with browser_page() as page:
    page.set_viewport_size({"width": 1440, "height": 1400})
    a_core_has_its_report_beside_its_ir(page)
    a_crashed_trace_opens_at_the_crash(page)
    markup_stays_text(page)
    a_trace_without_steps_shows_its_ir(page)
    a_cut_page_says_so(page)
