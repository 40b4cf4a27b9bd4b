"""Opens the pages of `irdump html` in the Chromium on PATH, or with BROWSER=firefox-esr in that."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Dialog, Page, sync_playwright

from . import Error

#: For a slow and busy machine. `scripts/bench html` is what measures speed.
PATIENCE_MS = 60_000


@contextmanager
def browser_page() -> Iterator[Page]:
    """A tab with no network. It is an error if it logs, throws, or asks for more than a file."""
    name = "firefox-esr" if os.environ.get("BROWSER") == "firefox-esr" else "chromium"
    path = shutil.which(name)
    if not path:
        raise Error(f"{name} is not on PATH; scripts/install-packages {name} installs it")
    complaints: list[str] = []
    with sync_playwright() as playwright:
        if name == "chromium":
            flags = ["--disable-gpu", "--disable-quic"]
            browser = playwright.chromium.launch(executable_path=path, args=flags)
        else:
            # This channel drives a stock Firefox, by WebDriver BiDi.
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: complaints.append(f"logged: {message.text}"))
        page.on("pageerror", lambda error: complaints.append(f"threw: {error.stack}"))

        def refuse(dialog: Dialog) -> None:
            complaints.append(f"opened a dialog: {dialog.message}")
            dialog.dismiss()

        page.on("dialog", refuse)
        requests: list[str] = []
        page.on(
            "request", lambda it: None if it.is_navigation_request() else requests.append(it.url)
        )
        try:
            yield page
        finally:
            browser.close()
            complaints += [f"asked for {url}" for url in requests]
            if complaints:
                raise Error("the page " + "\nand ".join(complaints))


def visit(page: Page, path: Path, fragment: str = "") -> None:
    """Loads the page afresh, and waits until it has drawn what the address names."""
    page.goto("about:blank")
    page.goto(path.resolve().as_uri() + fragment)
    settle(page)


def settle(page: Page) -> None:
    page.wait_for_selector("body[aria-busy=false]")
