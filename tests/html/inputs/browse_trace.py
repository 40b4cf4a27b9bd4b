"""usage: TRACE PAGE CUT_PAGE, of layer.mlir. The commands that read a trace are the oracle."""

import sys
from pathlib import Path

from harness.browser import browser_page, visit
from pages import click, follow, irdump, irdump_json, lines, press, same, step, texts

trace, path, cut_path = map(Path, sys.argv[1:])
steps = irdump_json("log", trace, "--patterns")["steps"]
changed = [it["number"] for it in steps if it["changed"]]


def number(argument, symbol=None):
    wanted = (argument, symbol)
    return next(
        it["number"] for it in steps if (it["pass"]["argument"], it["anchor"]["symbol"]) == wanted
    )


FOLDS, LOOPS = number("canonicalize", "twice"), number("convert-linalg-to-loops", "layer")
BUFFERIZE, BRANCHES = number("one-shot-bufferize"), number("convert-scf-to-cf")


def steps_are_nested_and_dimmed(page):
    same(step(page), changed[0])
    same(texts(page, ".step .clip"), [it["pass"]["argument"] for it in steps] + ["At the end"])
    same(
        texts(page, ".step.idle .number"), [str(it["number"]) for it in steps if not it["changed"]]
    )
    functions = ["func.func @layer", "func.func @twice"]
    same(texts(page, ".anchor"), ["builtin.module", *functions, *functions])


def listings_and_diffs_are_the_commands(page):
    for n in (FOLDS, BUFFERIZE, BRANCHES):
        diff = irdump("diff", trace, n).splitlines()
        diff = diff[next(at for at, line in enumerate(diff) if line.startswith("@@")) :]
        for view in ("diff", "split"):
            follow(page, f"step={n}&view={view}")
            for kind, sign in ((".added", "+"), (".removed", "-")):
                same(lines(page, kind), [line[1:] for line in diff if line[0] == sign])
        press(page, "a")
        same(lines(page), irdump("show", trace, n).splitlines())
        press(page, "b")
        same(lines(page), irdump("show", trace, n, "--before").splitlines())


def folds_open(page):
    follow(page, f"step={BRANCHES}")
    assert "arith.muli" not in "".join(lines(page))
    click(page, page.locator(".fold").last)
    assert "arith.muli" in "".join(lines(page))


def an_op_leads_to_the_step_that_made_it(page):
    follow(page, f"step={BRANCHES}&view=after")
    made = next(
        op for op in irdump_json("blame", trace, BRANCHES)["ops"] if op["name"] == "memref.store"
    )
    click(page, page.locator("#code .op", has_text="memref.store").first)
    same([step(page), made["step"]], [LOOPS, LOOPS])
    assert "memref.store" in lines(page, ".chosen.added")[0]
    # JSON has a pattern's whole name, and text its short one.
    margin = irdump("blame", trace, BRANCHES, "--wide").splitlines()[made["line"] - 1]
    pattern = margin.partition("|")[0].split(maxsplit=2)[2].strip()
    assert f"made by step {LOOPS}, {made['pass']} ({pattern})" in page.text_content("#inspector")
    page.go_back()
    page.wait_for_selector("#heading h2:text-is('convert-scf-to-cf')")
    click(page, page.locator("#code .op", has_text="arith.muli"))
    same(step(page), BRANCHES)
    assert "in the input" in page.text_content("#inspector")


def a_value_shows_its_definition_and_uses(page):
    def mentions(n, line, name):
        follow(page, f"step={n}&view=after")
        click(page, page.locator("#code .line", has_text=line).get_by_text(name, exact=True).first)
        return [
            [it.split()[0] for it in texts(page, f".{role} code")] for role in ("defined", "used")
        ]

    # Both loop nests have an %arg2, and both functions an %arg0.
    same(mentions(LOOPS, "memref.store %cst", "%arg2"), [["scf.for"], ["memref.store"]])
    same(mentions(BUFFERIZE, "arith.muli", "%arg0"), [["func.func"], ["%0"]])
    assert "@twice" in texts(page, ".defined code")[0]
    same(mentions(BRANCHES, "arith.cmpi slt, %0,", "%0")[0], ["^bb1(%0:"])
    same(mentions(LOOPS, "scf.for", "%c8"), [["%c8"], ["scf.for", "scf.for"]])
    same(texts(page, "#code .related"), ["%c8"] * 3)
    click(page, page.locator(".defined"))
    same(lines(page, ".chosen"), ["  %c8 = arith.constant 8 : index"])


def keys_step(page):
    follow(page, "step=1")
    same(page.text_content("#note"), "This step changed nothing.")
    visited = []
    for key in ["j", "ArrowDown", "k", "k", "k", "J", "J", "K"]:
        press(page, key)
        visited.append(step(page))
    same(visited, [2, 3, 2, 1, 1, changed[0], changed[1], changed[0]])
    press(page, "c")
    same(texts(page, ".step .number"), [*map(str, changed), ""])
    press(page, "c", "f", "c", "s", "e", "Escape")
    same(set(texts(page, ".step .clip")), {"cse"})
    page.fill("#filter", "")
    press(page, "Escape")
    follow(page, f"step={LOOPS}")
    press(page, "]", "]")
    assert "linalg.fill" in lines(page, ".chosen")[0]
    press(page, "?")
    assert page.is_visible("#help")
    press(page, "Escape")


def search_finds_lines_and_steps(page):
    follow(page, f"step={BRANCHES}")
    press(page, "/")
    page.keyboard.type("arith.mul")
    same(page.text_content("#matches"), "3 lines")
    press(page, "Shift+Enter")
    same(page.text_content("#matches"), "3 of 3 lines")
    # That line was folded away.
    same(lines(page, ".chosen"), ["    %0 = arith.muli %arg0, %arg1 : i32"])
    same(texts(page, ".chosen .found"), ["arith.mul"])
    page.fill("#search", "scf.for")
    page.click("#search-steps")
    page.wait_for_selector("#side-note:text('by 2 steps')")
    same(texts(page, ".step .number"), [str(LOOPS), str(BRANCHES)])
    same(texts(page, ".step small"), ["+5", "\N{MINUS SIGN}5"])
    page.fill("#search", "")
    press(page, "Escape")


def patterns_are_the_logs(page):
    follow(page, f"step={FOLDS}&view=patterns")
    tried = steps[FOLDS - 1]["patterns"]
    rows = list(
        zip(texts(page, "#patterns .pattern"), texts(page, "#patterns .verdict"), strict=True)
    )
    assert tried and ("(fold)", "applied") in rows
    expected = [
        (
            it["pattern"].removeprefix("(anonymous namespace)::"),
            "applied" if it["applied"] else "failed",
        )
        for it in tried
    ]
    same([row for row in rows if row[0] != "(fold)"], expected)


def the_plot_has_the_whole_modules_size(page):
    box = page.locator("#plot .area").bounding_box()

    def size_at(n):
        page.mouse.click(box["x"] + box["width"] * (n - 0.5) / len(steps), box["y"] + 20)
        page.wait_for_selector(f"#heading .number:text-is('{n}')")
        return int(page.text_content(".tip .soft").split()[1])

    # These steps are on functions. The module has one op for itself.
    def ops(*numbers):
        return 1 + sum(len(irdump_json("blame", trace, n)["ops"]) for n in numbers)

    same(size_at(FOLDS), ops(number("cse", "layer"), FOLDS))
    same(size_at(LOOPS), ops(LOOPS, number("convert-linalg-to-loops", "twice")))


def a_link_restores_the_view(page):
    follow(page, f"step={LOOPS}&view=split")
    click(page, page.locator(".removed .number").first)
    chosen, fragment = lines(page, ".chosen"), page.url.partition("#")[2]
    same(fragment, f"step={LOOPS}&view=split&old=4")
    visit(page, path, f"#{fragment}")
    same([step(page), lines(page, ".chosen")], [LOOPS, chosen])
    follow(page, "step=9999&view=constructor&line=9999&op=x")
    same(step(page), changed[0])


def the_theme_follows_the_system_until_it_is_switched(page):
    def is_dark():
        return (
            page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
        )

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "t")
    assert not is_dark()
    page.click("#theme")
    assert is_dark()


def a_cut_trace_says_so(page):
    visit(page, cut_path)
    assert "the trace was cut off" in page.text_content("#warnings")


with browser_page() as page:
    # Tall enough for every row to exist.
    page.set_viewport_size({"width": 1200, "height": 1900})
    visit(page, path)
    steps_are_nested_and_dimmed(page)
    listings_and_diffs_are_the_commands(page)
    folds_open(page)
    an_op_leads_to_the_step_that_made_it(page)
    a_value_shows_its_definition_and_uses(page)
    keys_step(page)
    search_finds_lines_and_steps(page)
    patterns_are_the_logs(page)
    the_plot_has_the_whole_modules_size(page)
    a_link_restores_the_view(page)
    the_theme_follows_the_system_until_it_is_switched(page)
    a_cut_trace_says_so(page)
