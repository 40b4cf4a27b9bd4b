// The keyboard, and the dialog that lists it.

/** `bindings` are `[description, {key: action}]`. */
function bindKeys(bindings) {
  const actions = new Map(bindings.flatMap(([, keys]) => Object.entries(keys)));
  const labels = { ArrowDown: "↓", ArrowUp: "↑", Escape: "Esc" };
  for (const [description, keys] of bindings) {
    const caps = Object.keys(keys).flatMap((key) => [h("kbd", labels[key] ?? key), " "]);
    $("help").querySelector("dl").append(h("dt", caps), h("dd", description));
  }
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || $("help").open) return;
    if (target instanceof HTMLInputElement) {
      // The browser would empty the box without a word to the page.
      if (key === "Escape") (event.preventDefault(), target.blur());
      return;
    }
    // Arrows scroll the pane that was clicked.
    if (key.startsWith("Arrow") && target.matches("main .list")) return;
    if (!actions.has(key)) return;
    event.preventDefault();
    actions.get(key)();
  });
}
