"""Opens the pages that questions.sh has made. The commands that read a trace are the oracle."""

import re
from pathlib import Path

from harness.browser import browser_page, visit
from pages import click, follow, irdump, irdump_json, lines, press, same, scroll, step, texts

steps = irdump_json("log", "layer.trace", "--patterns")["steps"]
LAST = len(steps)


def rewrites_have_their_diffs(page):
    visit(page, Path("layer.html"), "#step=1&view=rewrites")
    rewrites = steps[0]["rewrites"]
    same(texts(page, ".rewrite .op"), [it["op"]["name"] for it in rewrites])
    page.set_viewport_size({"width": 1280, "height": 2000})
    for n, rewrite in [(1, 1), (1, len(rewrites)), *((LAST, it) for it in range(1, 40, 6))]:
        follow(page, f"step={n}&view=rewrites&rewrite={rewrite}")
        diff = irdump("diff", "layer.trace", f"{n}.{rewrite}", "-U0").splitlines()[2:]
        for kind, sign in ((".removed", "-"), (".added", "+")):
            found = set(texts(page, f"#rewrites {kind} code"))
            expected = {it[1:] for it in diff if it[0] == sign}
            # To the command, an op's braces and labels that stayed are context.
            same({it for it in found - expected if it.strip()[0] not in "}^"}, set())
            same(expected - found, set())
    page.set_viewport_size({"width": 1280, "height": 720})
    follow(page, "step=1&view=rewrites")
    press(page, "]")
    same(texts(page, ".rewrite[aria-current=true] .number"), ["1.2"])
    line = texts(page, "#rewrites .removed code")[0]
    click(page, page.locator("#rewrites .removed .number").first)
    assert line.startswith(lines(page, ".chosen")[0])


def lineage_goes_back_to_the_input(page):
    blamed = irdump_json("blame", "layer.trace")["ops"]
    op = next(it["id"] for it in blamed if it["name"] == "llvm.fmul")
    expected = irdump_json("lineage", "layer.trace", "--op", op, "--back")
    follow(page, f"step={LAST + 1}&op={op}")
    click(page, page.get_by_role("button", name="Lineage"))
    places = [".".join(str(n) for n in (it["step"], it["rewrite"]) if n) for it in expected["hops"]]
    assert len({it["step"] for it in expected["hops"]}) > 1
    same(list(dict.fromkeys(texts(page, ".hop .place"))), [*dict.fromkeys(places[::-1]), "Input"])
    found = re.findall(r"\S+ #\d+", page.text_content(".hop.input > :last-child"))
    assert found
    same(set(found), {f"{it['name']} #{it['id']}" for it in expected["end"]})
    click(page, page.locator(".hop a", has_text="arith.mulf").first)
    assert "arith.mulf" in lines(page, ".chosen")[0]


def the_profile_sorts(page):
    profile = irdump_json("profile", "layer.trace")
    press(page, "o")
    names = [it["name"] for it in profile["passes"]]
    same(texts(page, ".passes td:first-child"), names)
    click(page, page.get_by_role("button", name="Tried"))
    tried = [int(it.replace(",", "")) for it in texts(page, ".patterns td:nth-child(3)")]
    same(tried, sorted((it["calls"] for it in profile["patterns"]), reverse=True))
    click(page, page.locator(".passes th button").first)
    same(texts(page, ".passes td:first-child"), sorted(names))
    click(page, page.locator(".passes a", has_text="convert-to-llvm"))
    same(step(page), LAST)


def a_filter_is_seen_or_cleared(page):
    press(page, "f", "c", "s", "e", "Escape")
    same([page.input_value("#filter"), texts(page, ".step .clip")], ["cse", ["cse"]])
    press(page, "Escape")
    same([page.input_value("#filter"), len(texts(page, ".step"))], ["", LAST + 1])


def all_attempts_can_be_reached(page):
    follow(page, f"step={LAST}&view=patterns")
    tried = steps[-1]["patterns"] + steps[-1]["folds"]
    assert len(tried) > 2 * len(texts(page, "#patterns .verdict"))
    scroll(page, "#patterns", 10**9)
    last, frame = page.locator("#patterns .rows > *").last, page.viewport_size
    box = last.bounding_box()
    assert box["y"] + box["height"] <= frame["height"] + 1
    same(page.eval_on_selector("#patterns", "it => it.scrollHeight"), 24 * len(tried))
    click(page, last)
    ends = [steps[-1][kind][-1]["op"]["location"] for kind in ("patterns", "folds")]
    assert set(texts(page, "#inspector .whole")) & set(ends)


def views_keep_the_place(page):
    page.set_viewport_size({"width": 1280, "height": 400})
    follow(page, f"step={LAST - 1}&view=after")
    click(page, page.locator("#code .line .number").first)
    page.fill("#search", "arith.muli")
    page.press("#search", "Enter")
    press(page, "Escape")
    for key in "bdsa":
        press(page, key)
        assert "arith.muli" in lines(page, ".chosen")[0], key
    # With no line chosen, it is the first in sight.
    follow(page, f"step={LAST}&view=before")
    scroll(page, "#code", 20 * 20)
    top = lines(page)[0]
    press(page, "d")
    same(lines(page)[0], top)
    press(page, "b")
    same(lines(page)[0], top)
    page.set_viewport_size({"width": 1280, "height": 720})


def aliases_are_the_default(page):
    visit(page, Path("calls.html"), "#step=1&view=before")
    follow(page, f"step={len(irdump_json('log', 'calls.trace')['steps']) + 1}")
    click(page, page.locator("#code .line", has_text="affine.apply #map(").locator(".number"))
    assert "#map = affine_map<(d0) -> (d0 floordiv 7)>" in texts(page, "#inspector .whole")
    press(page, "l")
    assert "affine.apply affine_map<(d0) -> (d0 floordiv 7)>(" in lines(page, ".chosen")[0]


def a_clone_leads_to_its_original(page):
    click(page, page.locator("#code .line", has_text="arith.muli").last.locator(".number"))
    assert "cloned by" in page.text_content("#inspector")
    click(page, page.get_by_role("link", name="an op"))
    same(lines(page, ".chosen"), ["    %0 = arith.muli %arg0, %arg0 : i32"])
    assert "in the input" in page.text_content("#inspector")


def an_op_made_again_keeps_its_origin(page):
    visit(page, Path("again.html"), "#step=1&view=after")
    same(texts(page, "#code .blame[title]")[:4], ["input", "input", "input", "1 drive"])


def two_traces_lie_side_by_side(page):
    visit(page, Path("pair.html"))
    first = irdump_json("compare", "layer.trace", "other.trace")["first"]
    same(page.text_content("#heading h2"), first["pass"]["argument"])
    assert "the first difference" in page.text_content("#heading")
    assert irdump("compare", "layer.trace", "other.trace").splitlines()[0] in texts(
        page, "#report h3"
    )
    assert {"only A", "only B"} <= set(texts(page, ".step small"))
    click(page, page.locator(".step", has_text="convert-scf-to-cf"))
    assert "affine.for" in "".join(lines(page, ".added")) and "cf.br" in "".join(
        lines(page, ".removed")
    )
    for key, trace in (("a", "layer.trace"), ("b", "other.trace")):
        press(page, key)
        scroll(page, "#code", 0)
        same(lines(page)[:20], irdump("show", trace, 5).splitlines()[:20])
    click(page, page.locator(".step", has_text="cse").first)
    press(page, "s")
    same(page.text_content("#note"), "A and B have the same IR here.")


def a_nested_failure_opens_at_its_op(page):
    visit(page, Path("nested.html"))
    same(page.text_content("#heading h2"), "convert-async-to-llvm")
    same(len(texts(page, ".step.failed")), 2)
    assert "async.runtime.create" in lines(page, ".culprit")[0]


def a_report_is_legible(page):
    widths = [page.locator(it).bounding_box()["width"] for it in ("#code", "#report")]
    assert widths[0] > 600 and widths[1] > 400, widths
    for selector in ("#report", "#report .quote", "main > .bar", "#heading"):
        assert page.eval_on_selector(selector, "it => it.scrollWidth <= it.clientWidth"), selector

    def luminance(selector, style):
        colour = page.eval_on_selector(selector, f"it => getComputedStyle(it).{style}")
        parts = [int(it) / 255 for it in re.findall(r"\d+", colour)[:3]]
        linear = [it / 12.92 if it < 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in parts]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    for _ in ("light", "dark"):
        for dim in ("#steps .number", "#code .blame", "#totals"):
            for ground in ("body", "#side"):
                pair = luminance(dim, "color"), luminance(ground, "backgroundColor")
                # WCAG's least contrast for text.
                assert max(pair) / min(pair) >= 4.5, (dim, ground)
        press(page, "t")


with browser_page() as page:
    page.set_viewport_size({"width": 1280, "height": 720})
    rewrites_have_their_diffs(page)
    lineage_goes_back_to_the_input(page)
    the_profile_sorts(page)
    a_filter_is_seen_or_cleared(page)
    all_attempts_can_be_reached(page)
    views_keep_the_place(page)
    aliases_are_the_default(page)
    a_clone_leads_to_its_original(page)
    an_op_made_again_keeps_its_origin(page)
    two_traces_lie_side_by_side(page)
    a_nested_failure_opens_at_its_op(page)
    a_report_is_legible(page)
