// Follows an op back to the input, as `irdump lineage --back` does.

const EVIDENCE = {
  clone: "a clone",
  alike: "made again, alike",
  uses: "judging by its uses",
  location: "judging by its location",
  neighbour: "judging by its neighbours",
};

function parseLinks(text) {
  const { causes, names, heads, rewrites, ids, name_indices, dropped, inputs } = JSON.parse(text);
  const [allIds, numbers, at] = [ids.map(summed), summed(rewrites), [0, 0]];
  const ops = (side, length) =>
    Array.from({ length }, () => ({
      id: allIds[side][at[side]],
      name: names[name_indices[side][at[side]++]],
    }));
  const links = heads.map(([cause, from, to], index) => ({
    cause: causes[cause],
    rewrite: numbers[index] || null,
    from: ops(0, from),
    to: ops(1, to),
  }));
  for (const [index, id, what] of dropped) (links[index].dropped ??= []).push({ id, ...what });
  return { links, inputs: new Set(summed(inputs)) };
}

const isInPlace = ({ from, to }) => from.length === 1 && to.length === 1 && from[0].id === to[0].id;

/** The `hops` that lead to an op, the latest first, and the ops of the input that they start from. */
function followBack({ links, inputs }, id) {
  const [followed, explained, hops] = [new Map([[id, null]]), new Set(), []];
  for (const link of links.toReversed()) {
    const isWanted = ({ id }) => followed.has(id) && (link.from.length || !explained.has(id));
    const to = link.to.filter(isWanted);
    if (!to.length) continue;
    link.from.forEach((op) => followed.set(op.id, op.name));
    if (!isInPlace(link)) to.forEach((op) => explained.add(op.id));
    const dropped = link.dropped?.filter((it) => [...link.from, ...to].some((op) => op.id === it.id));
    hops.push({ ...link, to, dropped: dropped ?? [] });
  }
  const sources = [...followed].filter(([id]) => inputs.has(id));
  return { hops, sources: sources.map(([id, name]) => ({ id, name })) };
}

function drawLineage({ hops, sources }, steps) {
  const list = (ops, step) =>
    ops.flatMap(({ id, name }, at) => {
      const text = `${name ?? "op"} #${id}`;
      return [at ? ", " : "", step ? h("a", { href: linkTo({ step, op: id }) }, text) : text];
    });
  const loss = ({ name, certain }) =>
    name ? `attribute ${name}${certain ? "" : ", here or later in this step"}` : "location";
  const draw = (hop) => {
    const { rewrite, from, to, dropped } = hop;
    const { step, pass, pattern, evidence } = hop.cause;
    const href = linkTo({ step, view: rewrite && "rewrites", rewrite });
    const [old, made] = [list(from, step), list(to, step)];
    const title = [steps[step - 1]?.pass ?? pass ?? "between pipelines", pattern];
    return h(
      "div.hop",
      step ? h("a.place", { href }, rewrite ? `${step}.${rewrite}` : step) : h(".place", "?"),
      h(
        "",
        `${title.filter(Boolean).join(", ")}: `,
        isInPlace(hop)
          ? ["changed ", ...made, " in place"]
          : [...made, " from ", ...(from.length ? old : ["no op that the trace can name"])],
        EVIDENCE[evidence] && h(".soft", ` (${EVIDENCE[evidence]})`),
        [...new Set(dropped.map(loss))].map((it) => h(".bad", `; dropped the ${it}`)),
      ),
    );
  };
  const end = sources.length ? list(sources) : "No op of it is known to lead here.";
  return [...hops.map(draw), h("div.hop.input", h(".place", "Input"), h("", end))];
}
