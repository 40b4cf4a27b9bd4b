// The panel under the IR, which tells of the selected line or value.

const MAX_LISTED_USES = 200;
const MAX_INSPECTED_COLUMNS = 20000;

/** A sentence on what made an op and what last changed it. Each step goes through `link`. */
function describeOrigin(origin, link = (step, text) => text) {
  const by = ({ step, pass, pattern, certain }) => [
    step === null ? pass : link(step, `step ${step}, ${pass}`),
    pattern ? ` (${pattern})` : "",
    certain ? "" : " <<not certain>>",
  ];
  const made = (maker, verb) =>
    maker.pass ? [`${verb} by `, ...by(maker)] : ["in the input", by(maker)[2]];
  const { original, modified } = origin;
  return [
    ...made(origin, original ? "cloned" : "made"),
    ...(original ? [", from an op ", ...made(original, "made")] : []),
    ...(modified?.pass ? ["; last changed by ", ...by(modified)] : []),
  ];
}

class Inspector {
  /** `linkTo(step, op)` gives the address of an op in a step. */
  constructor(element, linkTo, onClose) {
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
    const link = (step, text) => h("a", { href: this.linkTo(step, origin.id) }, text);
    const title = [
      h("b", `Line ${grouped(line + 1)}`),
      origin && h(".soft", describeOrigin(origin, link)),
    ];
    const code = highlight(text, [], MAX_INSPECTED_COLUMNS);
    code.className = "whole";
    this.#show(title, origin ? [code, h("code.whole.soft", origin.location)] : [code]);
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

  #show(title, body) {
    const close = h("button", { onclick: this.onClose, title: "Close (Esc)" }, "Close");
    this.element.replaceChildren(h("header", title, h(".gap"), close), ...body);
    this.element.hidden = false;
    this.element.scrollTop = 0;
  }
}
