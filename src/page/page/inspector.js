// The panel under the IR, which tells of the selected line or value.

const MAX_LISTED_USES = 200;
const MAX_INSPECTED_COLUMNS = 20000;

/** A sentence on what made an op and what last changed it. Each step and its op go through `link`. */
function describeOrigin(origin, link = (step, op, text) => text) {
  const by = ({ step, pass, pattern, certain }, op) => [
    step === null ? pass : link(step, op, `step ${step}, ${pass}`),
    pattern ? ` (${pattern})` : "",
    certain ? "" : " <<not certain>>",
  ];
  const made = (maker, op, verb) =>
    maker.pass ? [`${verb} by `, ...by(maker, op)] : ["in the input", by(maker)[2]];
  const { original, modified, id, firstId, originalId, step } = origin;
  const source = original && (step === null ? "an op" : link(step, originalId, "an op"));
  return [
    ...made(origin, firstId, original ? "cloned" : "made"),
    ...(original ? [", from ", source, " ", ...made(original, originalId, "made")] : []),
    ...(modified?.pass ? ["; last changed by ", ...by(modified, id)] : []),
  ];
}

class Inspector {
  /** `linkTo(step, op)` gives the address of an op in a step. `lineage(id)`, if any, draws that of an op. */
  constructor(element, linkTo, onClose, lineage) {
    this.lineage = lineage;
    this.element = element;
    this.linkTo = linkTo;
    this.onClose = onClose;
  }

  hide() {
    this.element.hidden = true;
  }

  /** The whole line, wrapped, and where its op came from. */
  showLine(listing, line) {
    const [text, origin] = [listing.lines[line].trim(), listing.origin(line)];
    const link = (step, op, text) => h("a", { href: this.linkTo(step, op) }, text);
    const hops = h("div.hops");
    const onclick = async () => {
      button.hidden = document.body.ariaBusy = true;
      (await this.lineage(origin.id)).forEach((hop) => hops.append(hop));
      document.body.ariaBusy = false;
    };
    const button = origin && this.lineage && h("button", { onclick }, "Lineage");
    const title = [
      h("b", `Line ${grouped(line + 1)}`),
      origin && h(".soft", describeOrigin(origin, link)),
    ];
    const code = [text, ...aliases.definitions(text)].map((it) =>
      Object.assign(highlight(it, [], MAX_INSPECTED_COLUMNS), { className: "whole" }),
    );
    this.#show(title, [...code, origin && h("code.whole.soft", origin.location), hops], button);
  }

  showAttempt([verdict, ...texts]) {
    const lines = texts.filter(Boolean).map((text) => h("code.whole", text));
    this.#show([h("b", verdict)], lines);
  }

  /** `goTo(line)` is called for a click on the definition or a use. */
  showValue(listing, { name, definition, uses }, goTo) {
    const mention = (role) => (line) => {
      const text = listing.lines[line].trim();
      const ranges = mentions(text, name).map(({ from }) => ({
        from,
        to: from + name.length,
        kind: "related",
      }));
      const code = highlight(text, ranges, 400);
      code.className = "clip";
      const onclick = (event) => (event.preventDefault(), goTo(line));
      return h(
        `a.mention.${role}`,
        { href: "", onclick },
        h(".soft", `${role} on ${grouped(line + 1)}`),
        code,
      );
    };
    const summary =
      definition === null
        ? "has no definition in this text"
        : `used on ${count(uses.length, "line")}`;
    const cut = uses.length > MAX_LISTED_USES ? `; the first ${MAX_LISTED_USES} are listed` : "";
    this.#show(
      [h("code.value", name), h(".soft", summary + cut)],
      [
        ...(definition === null ? [] : [definition]).map(mention("defined")),
        ...uses.slice(0, MAX_LISTED_USES).map(mention("used")),
      ],
    );
  }

  #show(title, body, button) {
    const close = h("button", { onclick: this.onClose, title: "Close (Esc)" }, "Close");
    this.element.replaceChildren(h("header", title, h(".gap"), button, close), ...body.filter(Boolean));
    this.element.hidden = false;
    this.element.scrollTop = 0;
  }
}
