"""What the tests of the page share."""

import json
import subprocess

from harness.browser import settle


def irdump(*arguments):
    return subprocess.run(
        ["irdump", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ).stdout


def irdump_json(*arguments):
    return json.loads(irdump(*arguments, "--json"))


def same(found, expected):
    assert found == expected, f"\nfound    {found!r}\nexpected {expected!r}"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def lines(page, kind=""):
    """The text of the lines in view; `kind` is a class such as `.added`."""
    return texts(page, f"#code .line{kind} code")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def click(page, locator):
    locator.click()
    # A link's `hashchange` comes in a task of its own.
    page.evaluate("new Promise(requestAnimationFrame)")
    settle(page)


def follow(page, fragment):
    """Changes the address of the open page, as a link does."""
    script = "hash => new Promise(done => { onhashchange = () => done(); location.hash = hash })"
    page.evaluate(script, fragment)
    settle(page)


def step(page):
    return int(page.text_content("#heading .number"))


def scroll(page, selector, top):
    page.eval_on_selector(selector, "(it, top) => it.scrollTop = top", top)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
