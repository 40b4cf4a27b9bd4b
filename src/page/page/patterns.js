// The patterns and folds that a step tried, in order.

const VERDICTS = new Map([
  [true, [".verdict.good", "applied"]],
  [false, [".verdict.soft", "failed"]],
  ["rolled back", [".verdict.bad", "rolled back"]],
  [null, [".verdict.bad", "unfinished"]],
]);

class PatternList {
  #strings = [];
  #attempts = [];

  /** `inspect(texts)` is called for a click on an attempt. */
  constructor(element, inspect) {
    this.inspect = inspect;
    this.list = new VirtualList(element, 24);
  }

  /** An attempt's names, location and reason are indices into `strings`. */
  show([strings, attempts] = [[], []]) {
    this.#strings = strings;
    this.#attempts = attempts;
    this.list.element.scrollTop = 0;
  }

  /** Lists the attempts that match, and returns how many do. */
  search(query) {
    const cells = ([pattern, name, location, applied, reason]) => [
      VERDICTS.get(applied),
      [".pattern", this.#strings[pattern]],
      ["code.op", this.#strings[name]],
      [".place", this.#strings[location]],
      [".reason", this.#strings[reason] ?? ""],
    ];
    const matches = (attempt) => cells(attempt).some(([, text]) => query.isIn(text));
    const listed = query ? this.#attempts.filter(matches) : this.#attempts;
    // A location's folders would crowd out its line.
    const brief = (spec, text) => (spec === ".place" ? text.replace(/"\/[^"]*\//g, '"…/') : text);
    const draw = ([spec, text]) => h(`${spec}.clip`, { title: text }, brief(spec, text));
    this.list.fill(listed.length, (index) => {
      const row = cells(listed[index]);
      return h("div", { onclick: () => this.inspect(row.map((it) => it[1])) }, row.map(draw));
    });
    return listed.length;
  }
}
