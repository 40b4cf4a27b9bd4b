// What is shown is what the address says: `#step=12&view=diff&line=40`. So any view is a link,
// and the browser's Back button retraces the way.

/** The parameter that names a line of each side. */
const LINE_KEYS = { after: "line", before: "old" };

/** `{step, view, place, op, rewrite}`; `op` is an op's identity, for when its line is not known yet. */
function readRoute() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const number = (key) => (/^\d+$/.test(parameters.get(key)) ? Number(parameters.get(key)) : null);
  const side = Object.keys(LINE_KEYS).find((side) => number(LINE_KEYS[side]));
  const place = side ? { side, line: number(LINE_KEYS[side]) - 1 } : null;
  const [step, op, rewrite] = ["step", "op", "rewrite"].map(number);
  return { step, view: parameters.get("view"), place, op, rewrite };
}

function linkTo({ step, view, place, op, rewrite }) {
  const line = place && { [LINE_KEYS[place.side]]: place.line + 1 };
  const all = { step, view, op, rewrite, ...line };
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value != null))}`;
}
