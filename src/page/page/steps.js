// The steps down the side, nested under the ops that they ran on, and the heading of one.

/**
 * Threads interleave the steps of sibling ops. This brings each op's steps together, as far as
 * the next step on an op around it. The first `depth` ops of the steps' paths are already alike.
 */
function untangle(steps, depth = 1) {
  const [ordered, siblings] = [[], new Map()];
  const flush = () => {
    for (const group of siblings.values())
      untangle(group, depth + 1).forEach((it) => ordered.push(it));
    siblings.clear();
  };
  for (const step of steps) {
    const id = step.path_ids[depth];
    if (id === undefined) {
      flush();
      ordered.push(step);
    } else {
      (siblings.get(id) ?? siblings.set(id, []).get(id)).push(step);
    }
  }
  flush();
  return ordered;
}

class StepList {
  #rows = [];
  #current = null;
  #matches = null;
  /** The steps that pass the filters. */
  listed = [];

  constructor(element, steps, linkTo) {
    this.steps = untangle(steps);
    this.ranks = new Map(this.steps.map((step, rank) => [step.number, rank]));
    this.linkTo = linkTo;
    this.list = new VirtualList(element, 24);
  }

  /** `matches` is from `searchSteps`. Any of the three may be left out. */
  filter({ query, changedOnly, matches }) {
    this.#matches = matches;
    this.listed = this.steps.filter(
      (step) =>
        (!changedOnly || step.changed || step.failed) &&
        (!matches || matches.has(step)) &&
        (!query || [step.pass, step.name ?? "", ...step.path].some((text) => query.isIn(text))),
    );
    let open = [];
    this.#rows = this.listed.flatMap((step) => {
      const differs = step.path_ids.findIndex((id, depth) => id !== open[depth]);
      const anchors = step.path.map((anchor, depth) => ({ anchor, depth }));
      open = step.path_ids;
      return [
        ...(differs < 0 ? [] : anchors.slice(differs)),
        { step, depth: step.path.length + (step.parent ? 1 : 0) },
      ];
    });
    this.list.fill(this.#rows.length, (index) => this.#draw(this.#rows[index]));
    this.select(this.#current);
  }

  select(step) {
    this.#current = step;
    this.list.redraw();
    this.list.reveal(
      Math.max(
        0,
        this.#rows.findIndex((row) => row.step === step),
      ),
    );
  }

  /** The nearest listed step after or before `number` that `accept` accepts. */
  neighbour(number, direction, accept) {
    const fits = (step) =>
      (this.ranks.get(step.number) - this.ranks.get(number)) * direction > 0 && accept(step);
    return direction > 0 ? this.listed.find(fits) : this.listed.findLast(fits);
  }

  #draw({ step, anchor, depth }) {
    const nest = h(".nest");
    nest.style.setProperty("--depth", depth);
    if (!step) {
      const [, name, symbol] = /^(\S*)(.*)$/s.exec(anchor);
      return h(
        "div",
        { title: anchor },
        h(".number"),
        nest,
        h(".anchor.clip", name, h("b", symbol)),
      );
    }
    const change = this.#matches?.get(step);
    const [added, removed] = change
      ? [Math.max(change, 0), Math.max(-change, 0)]
      : [step.added, step.removed];
    const row = h(
      step.failed ? "a.step.failed" : step.changed ? "a.step" : "a.step.idle",
      { href: this.linkTo(step), title: step.pass },
      h(".number", step.isEnd ? "" : step.sides ? (step.sides[0] ?? "") : step.number),
      nest,
      h(".clip", step.pass),
      step.failed && h("small", step.failed),
      step.sides?.filter(Boolean).length === 1 && h("small", step.sides[0] ? "only A" : "only B"),
      added > 0 && h("small.good", `+${grouped(added)}`),
      removed > 0 && h("small.bad", `−${grouped(removed)}`),
    );
    row.setAttribute("aria-current", step === this.#current);
    return row;
  }
}

/** `link(number)` makes a link to a step, and `varies(key)` says whether steps differ in that. */
function stepHeading(step, link, varies) {
  const ops = [...new Set([step.before?.count, step.after?.count].filter((it) => it != null))];
  const facts = [
    step.failed && h("b.bad", step.failed),
    ...(step.sides ?? []).map(
      (number, side) =>
        step.path.length > 0 && h("", `${"AB"[side]}: ${number ? `step ${number}` : "not run"}`),
    ),
    step.is_first_difference && h("b.bad", "the first difference"),
    step.path.length > 0 && h(".clip", { title: step.path.join(" › ") }, `on ${step.path.at(-1)}`),
    ops.length > 0 &&
      h("", ops.length > 1 ? `${ops.map(grouped).join(" → ")} ops` : count(ops[0], "op")),
    step.seconds != null && h("", duration(step.seconds)),
    step.tried > 0 && h("", `${grouped(step.applied)} of ${count(step.tried, "recorded attempt")} applied`),
    step.parent && h("", "run by ", link(step.parent)),
    ...["process", "thread"].map(
      (key) => step[key] != null && varies(key) && h("", `${key} ${step[key]}`),
    ),
  ];
  const details = [step.name, step.options].filter(Boolean).join("  ");
  return [
    h(
      "div",
      !step.isEnd && !step.sides && h(".number", step.number),
      h("h2.clip", step.pass),
      h("code.clip", { title: details }, details),
    ),
    h("div", facts),
  ];
}
