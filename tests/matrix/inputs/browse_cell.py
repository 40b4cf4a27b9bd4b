"""A cell's page draws its steps, and a link among them stays within it."""

from pathlib import Path

from harness.browser import browser_page

with browser_page() as tab:
    tab.goto(Path("cell.html").resolve().as_uri())
    cell = tab.frame_locator("iframe")
    cell.locator("body[aria-busy=false]").wait_for()
    cell.locator("a[title='convert-triton-to-tritongpu']").click()
    cell.get_by_text("#blocked").first.wait_for()
    assert "step=" in tab.frames[1].evaluate("location.hash")
