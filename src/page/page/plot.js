// The op count after each step, and the time that each took.

function drawing(kind, width, paths) {
  const make = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    return element;
  };
  const svg = make("svg", {
    class: kind,
    viewBox: `0 0 ${width} 100`,
    preserveAspectRatio: "none",
  });
  svg.append(...Object.entries(paths).map(([kind, d]) => make("path", { class: kind, d })));
  return svg;
}

class Plot {
  /** `pick(step)` is called for a click or a drag. */
  constructor(element, steps, pick) {
    this.steps = steps;
    // A pass that runs a pipeline of its own would dwarf the steps in it.
    this.times = steps.map((step) => step.seconds);
    for (const { parent, seconds } of steps.filter((step) => step.parent)) {
      this.times[parent - 1] = Math.max(0, this.times[parent - 1] - seconds);
    }
    const peak = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
    const [mostOps, longest] = [peak(steps.map((step) => step.total)), peak(this.times)];
    const y = (value, most) => (100 - (100 * (value ?? 0)) / (most || 1)).toFixed(1);
    const edge = steps
      .map((step, x) => `${x ? "L" : "M"}${x} ${y(step.total, mostOps)}h1`)
      .join("");
    const bars = steps
      .map((step, x) => `M${x + 0.1} 100V${y(this.times[x], longest)}h.8V100z`)
      .join("");

    this.cursor = h("div.cursor");
    this.tip = h("div.tip", { hidden: true });
    const area = h(
      "div.area",
      drawing("ops", steps.length, { fill: `${edge}V100H0z`, edge }),
      drawing("time", steps.length, { bars }),
      this.cursor,
      this.tip,
    );
    area.onpointerdown = area.onpointermove = (event) => {
      const box = area.getBoundingClientRect();
      const index = Math.floor(((event.clientX - box.left) / box.width) * steps.length);
      const step = steps[clamp(index, 0, steps.length - 1)];
      this.#describe(step);
      if (event.buttons === 1) pick(step);
    };
    area.onpointerleave = () => (this.tip.hidden = true);
    element.append(
      h(".label.of-ops", { title: "The most ops at any step" }, count(mostOps, "op")),
      h(".label.of-time", { title: "The longest step" }, duration(longest)),
      area,
    );
    element.hidden = false;
  }

  select(step) {
    this.cursor.style.left = this.#position(step);
    this.cursor.hidden = Boolean(step.isEnd);
  }

  #position(step) {
    return `${(100 * (step.number - 0.5)) / this.steps.length}%`;
  }

  #describe(step) {
    const facts = [
      step.total != null && count(step.total, "op"),
      duration(this.times[step.number - 1]),
    ];
    this.tip.replaceChildren(
      h("b", `${step.number} ${step.pass}`),
      h(".soft", ["", ...facts.filter(Boolean)].join(" · ")),
    );
    this.tip.style.left = this.#position(step);
    this.tip.style.translate = `-${this.#position(step)} 4px`;
    this.tip.hidden = false;
  }
}
