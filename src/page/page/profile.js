// The time by pass and by pattern, in tables that sort by any column.

const PROFILE_TABLES = {
  passes: {
    name: "Pass",
    seconds: "Own time",
    calls: "Steps",
    pattern_seconds: "Patterns",
    fold_seconds: "Folds",
    verifier_seconds: "Verifier",
  },
  patterns: { name: "Pattern", seconds: "Own time", calls: "Tried", applied: "Applied" },
};

class ProfileView {
  #profile = null;
  #query = null;
  /** For each table, the column that it is sorted by, and whether that ascends. */
  #orders = { passes: ["seconds", false], patterns: ["seconds", false] };

  constructor(element, steps) {
    this.element = element;
    this.slowest = new Map();
    for (const step of steps.toSorted((a, b) => a.seconds - b.seconds))
      this.slowest.set(step.pass, step.number);
  }

  show(profile) {
    this.#profile = profile;
  }

  /** Draws the rows that match, and returns how many do. */
  search(query) {
    this.#query = query;
    const tables = this.#profile ? Object.keys(PROFILE_TABLES) : [];
    this.element.replaceChildren(...tables.map((it) => h("div", this.#drawTable(it))));
    return this.element.querySelectorAll("tbody tr").length;
  }

  #drawTable(table) {
    const [columns, [by, ascends]] = [PROFILE_TABLES[table], this.#orders[table]];
    const rows = this.#profile[table].filter((row) => this.#query?.isIn(row.name) ?? true);
    rows.sort((a, b) => ((a[by] > b[by]) - (a[by] < b[by])) * (ascends ? 1 : -1));
    const heading = ([key, title]) => {
      const onclick = () => {
        this.#orders[table] = [key, key === by ? !ascends : key === "name"];
        this.search(this.#query);
      };
      const cell = h("th", h("button", { onclick }, title));
      if (key === by) cell.setAttribute("aria-sort", ascends ? "ascending" : "descending");
      return cell;
    };
    const cell = (row, key) => {
      const [value, step] = [row[key], table === "passes" && this.slowest.get(row.name)];
      if (key !== "name") return key.endsWith("seconds") ? duration(value) : grouped(value);
      return step ? h("a", { href: linkTo({ step }), title: "Its slowest step" }, value) : value;
    };
    const keys = Object.keys(columns);
    const draw = (row) => {
      const element = h("tr", keys.map((key) => h("td", cell(row, key))));
      element.style.setProperty("--share", `${(100 * row.seconds) / (this.#profile.seconds || 1)}%`);
      return element;
    };
    const head = h("thead", h("tr", Object.entries(columns).map(heading)));
    return h(`table.${table}`, head, h("tbody", rows.map(draw)));
  }
}
