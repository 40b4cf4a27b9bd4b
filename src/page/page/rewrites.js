// The rewrites of a step, and below them the lines that the chosen one changed.

/** The numbers of a column that holds their differences. */
function summed(differences) {
  let sum = 0;
  return differences.map((it) => (sum += it));
}

class RewriteView {
  #rewrites = [];
  #listed = [];
  #shown = {};
  #chosen = null;

  /** `linkTo(changes)` gives an address within the step. */
  constructor(element, linkTo) {
    const [list, lines] = [h("div.rewrite-list"), h("div.rewrite-lines.mono")];
    element.append(list, lines);
    this.list = new VirtualList(list, 24);
    this.lines = new VirtualList(lines, 20);
    this.linkTo = linkTo;
  }

  show(shown) {
    const { strings, heads = [], lines, numbers = [] } = shown.rewrites ?? {};
    const columns = numbers.map((column) => summed(column).values());
    let at = 0;
    this.#rewrites = heads.map(([pattern, op, isUndone, length], index) => ({
      number: index + 1,
      pattern: strings[pattern],
      op: strings[op],
      isUndone,
      lines: lines.slice(at, (at += length)).map(([side, mark, words, by]) => ({
        side: side ? "after" : "before",
        mark: strings[mark - 1],
        line: mark ? null : columns[side].next().value,
        remark: words ? [strings[words - 1], by ? ` ${index + 1 + by}` : ""].join("") : null,
      })),
    }));
    this.#shown = shown;
    this.list.element.scrollTop = 0;
  }

  /** Lists the rewrites that match, and returns how many do. */
  search(query) {
    const matches = (it) =>
      [it.pattern, it.op, ...it.lines.map((line) => this.#text(line))].some((it) => query.isIn(it));
    this.#listed = query ? this.#rewrites.filter(matches) : this.#rewrites;
    this.list.fill(this.#listed.length, (index) => this.#drawRewrite(this.#listed[index]));
    return this.#listed.length;
  }

  choose(number) {
    this.#chosen = this.#rewrites[number - 1] ?? this.#rewrites[0];
    this.list.redraw();
    this.list.reveal(Math.max(0, this.#listed.indexOf(this.#chosen)));
    const rank = ({ side, line }) => (side === "after" ? 2 ** 32 : 0) + (line ?? -1);
    const lines = this.#chosen?.lines.toSorted((a, b) => rank(a) - rank(b)) ?? [];
    const widest = lines.reduce((most, it) => Math.max(most, this.#text(it).length), 0);
    this.lines.extent.style.width = `${Math.min(widest, MAX_COLUMNS) + 64}ch`;
    this.lines.element.scrollTo(0, 0);
    this.lines.fill(lines.length, (index) => this.#drawLine(lines[index]));
  }

  /** The number of the listed rewrite after or before the chosen one. */
  neighbour(direction) {
    return this.#listed[this.#listed.indexOf(this.#chosen) + direction]?.number;
  }

  #text({ side, line, mark }) {
    return mark ?? this.#shown[side].lines[line];
  }

  #drawRewrite(rewrite) {
    const row = h(
      "a.rewrite",
      { href: this.linkTo({ view: "rewrites", rewrite: rewrite.number }) },
      h(".number", `${this.#shown.step}.${rewrite.number}`),
      h(".pattern.clip", { title: rewrite.pattern }, rewrite.pattern),
      h("code.op.clip", rewrite.op),
      h(".verdict.bad", rewrite.isUndone ? "rolled back" : ""),
    );
    row.setAttribute("aria-current", rewrite === this.#chosen);
    return row;
  }

  #drawLine(it) {
    const code = highlight(this.#text(it));
    if (it.remark) code.append(h(".remark", `  // ${it.remark}`));
    const href = it.mark ? null : this.linkTo({ view: "diff", place: it });
    return h(
      "div",
      h(
        it.side === "after" ? "div.line.added" : "div.line.removed",
        href ? h("a.number", { href, title: "In the step's diff" }, it.line + 1) : h(".number"),
        h(".sign"),
        h(".window", code),
      ),
    );
  }
}
