// Lays listings out as rows, and folds what lies far from any change.
//
// A row is `{before, after, changed}`, with a line number or null for each side. In a diff of one
// column, a changed row's `twin` is the line of the other side that it stands in for.

/** How many unchanged rows are shown around a change. */
const CONTEXT = 3;

function plainRows(listing, side) {
  return listing.lines.map((_, line) => ({ before: null, after: null, [side]: line }));
}

/** `runs` are counts of lines: `[same, removed, added]`. */
function diffRows(runs, isSplit) {
  const rows = [];
  let [before, after] = [0, 0];
  for (const [same, removed, added] of runs) {
    for (let n = 0; n < same; n++) rows.push({ before: before++, after: after++ });
    const pair = (n) => [n < removed ? before + n : null, n < added ? after + n : null];
    const push = (length, row) => {
      for (let n = 0; n < length; n++) rows.push({ changed: true, ...row(...pair(n)) });
    };
    if (isSplit) {
      push(Math.max(removed, added), (before, after) => ({ before, after }));
    } else {
      push(removed, (before, twin) => ({ before, after: null, twin }));
      push(added, (twin, after) => ({ before: null, after, twin }));
    }
    before += removed;
    after += added;
  }
  return rows;
}

/** The same place on the other side of a diff. A changed line's is where its change starts there. */
function across(runs, { side, line }) {
  let [here, there] = [0, 0];
  const other = side === "after" ? "before" : "after";
  for (const [same, removed, added] of runs) {
    const [ours, theirs] = side === "after" ? [added, removed] : [removed, added];
    if (line < here + same + ours) return { side: other, line: there + Math.min(line - here, same) };
    here += same + ours;
    there += same + theirs;
  }
  return { side: other, line: there + line - here };
}

class Folding {
  /** With no change among the rows, nothing is folded. */
  constructor(rows) {
    this.isOpen = new Uint8Array(rows.length).fill(!rows.some((row) => row.changed));
    rows.forEach((row, index) => row.changed && this.openAround(index));
  }

  openAround(index) {
    this.isOpen.fill(1, Math.max(0, index - CONTEXT), index + CONTEXT + 1);
  }

  open({ from, to }) {
    this.isOpen.fill(1, from, to);
  }

  /** The index of each open row, and `{from, to}` for each fold. */
  entries() {
    const entries = [];
    for (let from = 0; from < this.isOpen.length;) {
      const next = this.isOpen.indexOf(1, from);
      const to = next < 0 ? this.isOpen.length : next;
      entries.push(to - from > 1 ? { from, to } : from);
      from = Math.max(to, from + 1);
    }
    return entries;
  }
}
