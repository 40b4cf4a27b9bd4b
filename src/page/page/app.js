// Joins the panes: follows the address, and turns clicks and keys into a new one.

/** The title and the key of each. */
const VIEWS = {
  diff: ["Diff", "d"],
  split: ["Split", "s"],
  before: ["Before", "b"],
  after: ["After", "a"],
  rewrites: ["Rewrites", "w"],
  patterns: ["Patterns", "p"],
  profile: ["Profile", "o"],
};
const PAIR_VIEWS = { split: ["Side by side", "s"], diff: VIEWS.diff, before: ["A", "a"], after: ["B", "b"] };
/** The views that are not of the IR. Each has an element of its name. */
const TABLES = { rewrites: "rewrite", patterns: "attempt", profile: "row" };

/** The innermost step that failed, on the thread that the report blames if there is one. */
function failingStep({ steps, blamed }) {
  const failed = steps.filter((step) => step.failed);
  const outer = new Set(failed.map((step) => step.parent));
  const inner = failed.filter((step) => !outer.has(step.number));
  return inner.findLast((step) => step.thread === blamed?.[0]) ?? inner.at(-1);
}

function sameNote({ lines }) {
  return lines.some((line) => line.includes('"<<constant '))
    ? "A and B read the same here. Their large constants may differ."
    : "A and B have the same IR here.";
}

class App {
  /** The step and view that are on the screen, and a count that outdates slower loads. */
  #shown = null;
  #turn = 0;
  #matches = [];
  #stepMatches = null;
  /** The value in the inspector, which stays there while its uses are visited. */
  #value = null;

  constructor(index) {
    this.index = index;
    const { steps, ir } = index;
    // The IR at the end is listed as one more step.
    const end = {
      number: steps.length + 1,
      isEnd: true,
      pass: "At the end",
      path: [],
      path_ids: [],
      changed: true,
      after: ir,
    };
    this.steps = steps.length && ir ? [...steps, end] : steps;
    this.isPair = index.pairs.length > 0;
    const has = { rewrites: index.has_patterns, patterns: index.has_patterns, profile: index.profile != null };
    this.titles = this.isPair ? PAIR_VIEWS : VIEWS;
    this.views = Object.keys(this.titles).filter((view) => has[view] ?? true);
    this.failing = this.isPair ? steps.find((step) => step.is_first_difference) : failingStep(index);
    this.firstStep = this.failing ?? steps.find((step) => step.changed) ?? steps[0];
    this.patterns = new PatternList($("patterns"), (texts) => this.inspector.showAttempt(texts));
    this.rewrites = new RewriteView($("rewrites"), (it) => linkTo({ step: this.route.step, ...it }));
    this.profile = new ProfileView($("profile"), steps);
    const lineage = async (id) =>
      drawLineage(followBack(await loadPart(index.lineage, parseLinks), id), steps);
    this.inspector = new Inspector(
      $("inspector"),
      (step, op) => linkTo({ step, op }),
      () => this.choose(null),
      index.lineage != null && lineage,
    );
    this.code = new CodeView($("code"), {
      line: (place) => this.choose(place),
      op: (place) => this.goToOrigin(place),
      value: (place, name) => this.#inspectValue(place, name),
    });
    if (!steps.length) return;
    this.stepList = new StepList($("steps"), this.steps, (step) =>
      linkTo({ step: step.number, view: this.route.view }),
    );
    if (!this.isPair) this.plot = new Plot($("plot"), steps, (step) => this.go({ step: step.number }));
  }

  /** The address, with defaults for what it lacks or has wrong. */
  get route() {
    const route = readRoute();
    if (!this.firstStep) return { place: route.place };
    const step = this.steps[route.step - 1] ?? this.firstStep;
    return {
      ...route,
      step: step.number,
      view: this.views.includes(route.view) ? route.view : this.views[0],
    };
  }

  /** Changes the address. Only a jump adds to the browser's history. */
  go(changes, { isJump } = {}) {
    const { step, view } = this.route;
    history[isJump ? "pushState" : "replaceState"](null, "", linkTo({ step, view, ...changes }));
    return this.follow();
  }

  /** Changes the view, and keeps the selected line, or else the first one in sight. */
  async switchTo(view) {
    const [{ step, place: chosen }, { view: last }] = [this.route, this.#shown];
    let place = last in TABLES || view in TABLES ? null : (chosen ?? this.code.top);
    const { diff } = this.steps[step - 1];
    if (place && place.side !== view && (view === "before" || view === "after" || diff == null)) {
      document.body.ariaBusy = true;
      place = across(diff == null ? [] : await loadPart(diff), place);
      if (diff == null) place.side = view === "before" && !this.steps[step - 1].isEnd ? view : "after";
    }
    await this.go({ view, place: chosen && place });
    if (place && !chosen) this.code.top = place;
  }

  showAliases(areShown) {
    aliases.areShown = areShown;
    this.#shown.isStale = true;
    return this.switchTo(this.route.view);
  }

  choose(place) {
    this.#value = null;
    return this.go({ place });
  }

  goToOrigin(place) {
    const origin = this.code.listing(place.side).origin(place.line);
    const { step, view } = this.route;
    this.choose(place);
    if (origin?.step == null || origin.step === step) return;
    this.go(
      { step: origin.step, view: view === "split" ? view : "diff", op: origin.firstId },
      { isJump: true },
    );
  }

  stepBy(direction, accept = () => true) {
    const step = this.stepList.neighbour(this.route.step, direction, accept);
    if (step) this.go({ step: step.number });
  }

  async follow() {
    const [route, turn] = [this.route, ++this.#turn];
    const step = this.steps[route.step - 1];
    const shown = this.#shown;
    if (!shown || shown.isStale || shown.step !== step || shown.view !== route.view) {
      document.body.ariaBusy = true;
      const content = await this.#load(step, route.view);
      if (turn !== this.#turn) return;
      this.#show(step, route.view, content);
    }
    const places = ["after", "before"].map((side) => ({
      side,
      line: this.code.listing(side)?.lineOf(route.op),
    }));
    const place = places.find(({ line }) => line != null);
    const isMissing = route.op != null && !place;
    say($("note"), isMissing ? `Op #${route.op} has no line before or after this step.` : this.#shown.note);
    this.#select(place ?? route.place);
    this.rewrites.choose(route.rewrite);
    document.body.ariaBusy = false;
  }

  async #load(step, view) {
    if (!step) {
      const { ir, culprit: line } = this.index;
      const culprit = line == null ? null : { side: "after", line };
      return { after: await Listing.load(ir), culprit, note: !ir && "There is no IR to show." };
    }
    if (view === "patterns") {
      const attempts = step.patterns == null ? undefined : await loadPart(step.patterns);
      return { attempts, note: !attempts && "The trace has no pattern or fold for this step." };
    }
    if (view === "profile") {
      const profile = await loadPart(this.index.profile);
      return { profile, note: ["The whole trace.", ...profile.warnings].join(" ") };
    }
    if (view === "rewrites") {
      if (step.rewrites == null) return { note: "The trace has no rewrite with IR for this step." };
      const [before, after] = await Promise.all([step.before, step.after].map(Listing.load));
      const rewrites = await loadPart(step.rewrites);
      const note =
        rewrites.has_other_changes &&
        "This step also changed ops that no rewrite names. Such changes may show in these lines too.";
      return { rewritten: { before, after, rewrites, step: step.number }, note };
    }
    if (step.isEnd) return { after: await Listing.load(step.after) };
    const isDiff = view === "diff" || view === "split";
    const [before, after, runs] = await Promise.all([
      view === "before" || !step.after || (isDiff && step.diff != null)
        ? Listing.load(step.before)
        : null,
      view === "before" ? null : Listing.load(step.after),
      isDiff && step.diff != null ? loadPart(step.diff) : null,
    ]);
    const [, name, location] = (step === this.failing && this.index.blamed) || [];
    const culprit = Object.entries({ after, before })
      .map(([side, listing]) => ({ side, line: name && listing?.onlyLineOf(name, location) }))
      .find(({ line }) => line != null);
    const note =
      (!before && !after && "The trace does not have this IR.") ||
      (this.isPair && !(step.before && step.after) && `Only ${after ? "B" : "A"} has this IR.`) ||
      (this.isPair && isDiff && !step.changed && sameNote(after)) ||
      (view !== "before" &&
        !after &&
        "The trace has no IR from after this step. This is what it was given.") ||
      (isDiff && !step.changed && "This step changed nothing.") ||
      (runs?.every(([, removed, added]) => !removed && !added) &&
        "The ops read the same before and after this step.");
    return {
      before,
      after,
      runs,
      culprit,
      note,
      isSplit: Boolean(runs) && view === "split",
      step: step.number,
    };
  }

  #show(step, view, content) {
    const last = this.#shown;
    const keepsScroll =
      !content.runs && !last?.isDiff && last?.step?.path_ids.at(-1) === step?.path_ids.at(-1);
    this.#shown = { step, view, isDiff: Boolean(content.runs), note: content.note || null };
    this.#value = null;
    $("code").hidden = $("copy").hidden = view in TABLES;
    for (const table in TABLES) $(table).hidden = view !== table;
    if (step) {
      const link = (number) => h("a", { href: linkTo({ step: number, view }) }, `step ${number}`);
      const varies = (key) => this.index.steps.some((other) => other[key] !== step[key]);
      $("heading").replaceChildren(...stepHeading(step, link, varies));
      for (const button of $("views").children) setPressed(button, button.value === view);
      this.stepList.select(step);
      this.plot?.select(step);
    }
    this.patterns.show(content.attempts);
    this.rewrites.show(content.rewritten ?? {});
    this.profile.show(content.profile);
    this.code.show({ ...content, keepsScroll });
    this.search();
  }

  #select(place) {
    const value = this.#value;
    this.code.markValue(value?.side, value);
    // The inspector takes room from the listing, so it comes before the scrolling.
    const listing = place && this.code.listing(place.side);
    const isInspected = listing?.lines[place.line] !== undefined;
    if (!value) isInspected ? this.inspector.showLine(listing, place.line) : this.inspector.hide();
    this.code.choose(place);
  }

  #inspectValue({ side, line }, name) {
    const listing = this.code.listing(side);
    this.#value = { side, ...findValue(listing.lines, line, name) };
    this.inspector.showValue(listing, this.#value, (line) => this.go({ place: { side, line } }));
    this.go({ place: { side, line } });
  }

  search() {
    const query = Query.of($("search"));
    this.#matches = this.code.search(query);
    const { view } = this.#shown;
    const found =
      view in TABLES
        ? count(this[view].search(query), TABLES[view])
        : count(this.#matches.length, "line");
    $("matches").textContent = query ? found : "";
  }

  async nextMatch(direction) {
    if (!this.#matches.length) return;
    const index = this.code.nextAmong(this.#matches, direction);
    $("matches").textContent = `${grouped(index + 1)} of ${count(this.#matches.length, "line")}`;
    await this.choose(this.#matches[index]);
    this.code.revealMatch();
  }

  nextChange(direction) {
    const rewrite = this.route.view === "rewrites" && this.rewrites.neighbour(direction);
    if (rewrite) return this.go({ rewrite });
    const changes = this.code.changes();
    if (changes.length) this.choose(changes[this.code.nextAmong(changes, direction)]);
  }

  filterSteps() {
    const filters = { query: Query.of($("filter")), changedOnly: isPressed($("changed-only")) };
    this.stepList.filter({ ...filters, matches: this.#stepMatches });
  }

  async searchSteps() {
    const wanted = () => isPressed($("search-steps")) && $("search").value;
    const text = wanted();
    if (!text && $("side-note").hidden) return;
    say($("side-note"), text ? "Searching every step…" : null);
    const matches = text
      ? await searchSteps(this.index.steps, new Query(text), () => wanted() === text)
      : null;
    if (wanted() !== text) return;
    this.#stepMatches = matches;
    if (matches) say($("side-note"), `Added or removed by ${count(matches.size, "step")}`);
    this.filterSteps();
  }

  copy() {
    const listing = this.code.listing("after") ?? this.code.listing("before");
    if (listing) return navigator.clipboard.writeText(aliases.spellOut(`${listing.lines.join("\n")}\n`));
  }
}
