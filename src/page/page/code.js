// The middle of the page: a listing or a diff. A place in it is `{side, line}`.

class CodeView {
  #rows = [];
  #entries = [];
  #folding = new Folding([]);
  #shown = {};
  #query = null;
  /** The place that is selected, and the value whose mentions are marked. */
  #chosen = null;
  #value = null;

  /** `on` has a handler for each kind of click: `line(place)`, `op(place)`, `value(place, name)`. */
  constructor(element, on) {
    this.on = on;
    this.list = new VirtualList(element, 20);
    element.classList.add("mono");
  }

  /** Shows `before` or `after`, or with `runs` their diff. `culprit` is a place to stand out. */
  show(shown) {
    const { before, after, runs, isSplit, keepsScroll } = (this.#shown = shown);
    const side = after ? "after" : "before";
    this.#rows = runs ? diffRows(runs, isSplit) : shown[side] ? plainRows(shown[side], side) : [];
    this.#folding = new Folding(this.#rows);
    this.#chosen = this.#value = null;
    const marked = shown.culprit ? this.#indexOf(shown.culprit) : -1;
    if (marked >= 0) this.#folding.openAround(marked);

    const texts = [before?.lines ?? [], after?.lines ?? []];
    const widest = Math.max(
      ...texts.map((all) => all.reduce((most, it) => Math.max(most, it.length), 0)),
    );
    const digits = String(Math.max(99, ...texts.map((all) => all.length))).length;
    const columns = widest > MAX_COLUMNS ? MAX_COLUMNS + 32 : widest;
    const gutters = isSplit
      ? `50% + ${digits}ch + 60px`
      : `${2 * digits}ch + ${this.#hasBlame ? 260 : 40}px`;
    this.list.element.style.setProperty("--digits", digits);
    this.list.extent.style.width = `calc(${columns}ch + ${gutters})`;
    if (!keepsScroll) this.list.element.scrollTo(0, 0);
    this.#layOut();
    if (marked >= 0) this.list.reveal(this.#entries.indexOf(marked));
  }

  listing(side) {
    return this.#shown[side];
  }

  /** Selects a place and scrolls to it. Returns whether it is in this view. */
  choose(place) {
    const index = place ? this.#indexOf(place) : -1;
    this.#chosen = index < 0 ? null : place;
    if (index >= 0) this.#folding.openAround(index);
    this.#layOut();
    if (index >= 0) this.list.reveal(this.#entries.indexOf(index));
    return index >= 0;
  }

  /** The first place in view. A listing that has not been scrolled has none. */
  get top() {
    if (!this.#shown.runs && !this.list.first) return null;
    const index = this.#entries.slice(this.list.first).find((it) => typeof it === "number");
    return index === undefined ? null : this.#places(this.#rows[index])[0];
  }

  set top(place) {
    const index = this.#indexOf(place);
    if (index < 0) return;
    this.#folding.openAround(index);
    this.#layOut();
    this.list.first = this.#entries.indexOf(index);
  }

  markValue(side, value) {
    this.#value = value && {
      side,
      name: value.name,
      lines: new Set([value.definition, ...value.uses]),
    };
    this.list.redraw();
  }

  /** Marks the matches, and returns the place of each row that has one. */
  search(query) {
    this.#query = query;
    this.list.redraw();
    const has = (place) => query.isIn(this.#text(place));
    return query ? this.#rows.flatMap((row) => this.#places(row).find(has) ?? []) : [];
  }

  /** The place where each run of changed rows starts. */
  changes() {
    const starts = this.#rows.filter(
      (row, index) => row.changed && !this.#rows[index - 1]?.changed,
    );
    return starts.map((row) => this.#places(row)[0]);
  }

  /** Of `places`, which are in order, the index of the next after the selection, or the last before. */
  nextAmong(places, direction) {
    const here = this.#chosen ? this.#indexOf(this.#chosen) : -1;
    const passed = { before: -1, after: -1 };
    for (const row of this.#rows.slice(0, Math.max(0, direction > 0 ? here + 1 : here))) {
      this.#places(row).forEach(({ side, line }) => (passed[side] = line));
    }
    const behind = places.filter(({ side, line }) => line <= passed[side]).length;
    return (behind + (direction > 0 ? 0 : places.length - 1)) % places.length;
  }

  /** Scrolls sideways to the selected line's first match, if it is out of view. */
  revealMatch() {
    const match = this.list.rows.querySelector(".chosen .found");
    if (!match) return;
    const [box, frame] = [match, match.closest(".window")].map((it) => it.getBoundingClientRect());
    if (box.left < frame.left || box.right > frame.right) {
      this.list.element.scrollLeft += box.left - frame.left - frame.width / 2;
    }
  }

  get #hasBlame() {
    const { before, after, isSplit } = this.#shown;
    return !isSplit && Boolean((after ?? before)?.ops);
  }

  #text({ side, line }) {
    return this.#shown[side].lines[line];
  }

  #indexOf({ side, line }) {
    return this.#rows.findIndex((row) => row[side] === line);
  }

  /** The lines that a row shows, the newer first. */
  #places(row) {
    const sides = ["after", "before"].filter((side) => row[side] !== null);
    return sides.slice(0, this.#shown.isSplit ? 2 : 1).map((side) => ({ side, line: row[side] }));
  }

  #layOut() {
    this.#entries = this.#folding.entries();
    this.list.fill(this.#entries.length, (index) => {
      const entry = this.#entries[index];
      if (typeof entry !== "number") return this.#drawFold(entry);
      const row = this.#rows[entry];
      const sides = this.#shown.isSplit ? ["before", "after"] : [this.#places(row)[0].side];
      return h(
        "div",
        sides.map((side) => this.#drawLine(row, side)),
      );
    });
  }

  #drawFold(fold) {
    const onclick = () => {
      this.#folding.open(fold);
      this.#layOut();
    };
    const within =
      fold.to < this.#rows.length &&
      enclosingSymbol(this.#shown.after.lines, this.#rows[fold.to].after);
    return h(
      "div.fold",
      { onclick },
      h("", `⋯  ${count(fold.to - fold.from, "unchanged line")}`),
      h(".clip", within),
    );
  }

  #drawLine(row, side) {
    if (row[side] === null) return h("div.line.absent");
    const { runs, isSplit, culprit } = this.#shown;
    const place = { side, line: row[side] };
    const number = (side) => {
      const line = row[side];
      return line === null
        ? h(".number")
        : h(".number", { onclick: () => this.on.line({ side, line }) }, line + 1);
    };
    const code = highlight(this.#text(place), this.#ranges(row, place));
    code.onclick = ({ target }) => {
      if (!getSelection().isCollapsed) return;
      if (target.closest(".op")) this.on.op(place);
      if (target.closest(".value")) this.on.value(place, target.closest(".value").textContent);
    };
    const element = h(
      "div.line",
      this.#hasBlame && this.#drawBlame(place),
      (runs && !isSplit ? ["before", "after"] : [side]).map(number),
      h(".sign"),
      h(".window", code),
    );
    const chosen = this.#chosen;
    element.classList.toggle(side === "after" ? "added" : "removed", Boolean(row.changed));
    element.classList.toggle("culprit", Boolean(culprit) && row[culprit.side] === culprit.line);
    element.classList.toggle(
      "chosen",
      Boolean(chosen) && row[chosen.side] === chosen.line && (!isSplit || side === chosen.side),
    );
    return element;
  }

  #ranges(row, place) {
    const [text, value] = [this.#text(place), this.#value];
    const other = place.side === "after" ? "before" : "after";
    const twin = row.changed ? (row.twin ?? row[other]) : null;
    const related =
      value?.side === place.side && value.lines.has(place.line) ? mentions(text, value.name) : [];
    return [
      ...(twin === null ? [] : differingRanges(text, this.#text({ side: other, line: twin }))),
      ...related.map(({ from, text }) => ({ from, to: from + text.length, kind: "related" })),
      ...(this.#query?.ranges(text) ?? []),
    ];
  }

  #drawBlame(place) {
    const origin = this.#shown[place.side].origin(place.line);
    if (!origin) return h(".blame");
    const { step, pass, pattern, certain } = origin;
    const isHere = step !== null && step === this.#shown.step;
    const label = (isHere && pattern) || [step, pass ?? "input"].filter(Boolean).join(" ");
    const attributes = { title: describeOrigin(origin).join(""), onclick: () => this.on.op(place) };
    return h(
      isHere ? ".blame.clip.here" : ".blame.clip",
      attributes,
      certain ? label : `? ${label}`,
    );
  }
}
