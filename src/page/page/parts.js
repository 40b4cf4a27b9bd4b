// The page's data: parts in gzip and base64, each unpacked when it is first needed.

const PARTS = document.querySelectorAll("script.part");
/** How many unpacked parts are kept. */
const KEPT_PARTS = 24;
const unpacked = new Map();

class DamagedFile extends Error {
  message = "This file is cut off or damaged. Copy it again, or make it again with irdump html.";
}

async function unpack(element) {
  const unzip = new DecompressionStream("gzip");
  try {
    const packed = atob(element.textContent);
    const bytes = new Uint8Array(packed.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = packed.charCodeAt(at);
    return await new Response(new Response(bytes).body.pipeThrough(unzip)).text();
  } catch {
    throw new DamagedFile();
  }
}

function loadPart(number, parse = JSON.parse) {
  const part = unpacked.get(number) ?? unpack(PARTS[number]).then(parse);
  unpacked.delete(number);
  unpacked.set(number, part);
  if (unpacked.size > KEPT_PARTS) unpacked.delete(unpacked.keys().next().value);
  return part;
}

/** The index comes last, and says what the parts are. */
const loadIndex = () => unpack(document.querySelector("script.index")).then(JSON.parse);

/** One version of some IR: its lines, and for a trace the op that starts on each. */
class Listing {
  static async load(version) {
    if (!version) return null;
    const [lines, ops] = await Promise.all([
      loadPart(version.text, (text) => text.replace(/\n$/, "").split("\n")),
      version.ops == null ? null : loadPart(version.ops),
    ]);
    return new Listing(aliases.areShown ? lines : lines.map((it) => aliases.spellOut(it)), ops);
  }

  constructor(lines, ops) {
    this.lines = lines;
    this.ops = ops;
    this.opOfLine = new Int32Array(lines.length).fill(-1);
    // Where ops share a line, the first is the outermost.
    for (let op = (ops?.lines.length ?? 0) - 1; op >= 0; op--) this.opOfLine[ops.lines[op]] = op;
  }

  /** The `id` and `location` of the op that starts on a line, with the fields of its origin. */
  origin(line) {
    const [{ ops }, op] = [this, this.opOfLine[line]];
    if (!(op >= 0)) return null;
    return {
      id: ops.ids[op],
      firstId: ops.first_ids[ops.ids[op]] ?? ops.ids[op],
      originalId: ops.originals[ops.ids[op]],
      location: ops.location_table[ops.locations[op]],
      ...ops.origin_table[ops.origins[op]],
    };
  }

  /** The line of the op with this name and location, if there is only one. */
  onlyLineOf(name, location) {
    const { lines = [], locations, location_table } = this.ops ?? {};
    // A dialect's own form may leave out the dialect.
    const isNamed = (text) => {
      const token = tokenize(text.slice(0, MAX_COLUMNS)).find((it) => it.kind === "op");
      return `.${name}`.endsWith(`.${token?.text.replaceAll('"', "")}`);
    };
    const found = lines.filter(
      (line, op) => location_table[locations[op]] === location && isNamed(this.lines[line]),
    );
    return found.length === 1 ? found[0] : null;
  }

  lineOf(id) {
    return this.ops?.lines[this.ops.ids.indexOf(id)];
  }
}
