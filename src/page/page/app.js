// Joins the panes: follows the address, and turns clicks and keys into a new one.

const VIEWS = {
  diff: "Diff",
  split: "Split",
  before: "Before",
  after: "After",
  patterns: "Patterns",
};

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
    this.views = Object.keys(VIEWS).filter((view) => view !== "patterns" || index.has_patterns);
    this.firstStep =
      steps.findLast((step) => step.failed) ?? steps.find((step) => step.changed) ?? steps[0];
    this.patterns = new PatternList($("patterns"));
    this.inspector = new Inspector(
      $("inspector"),
      (step, op) => linkTo({ step, op }),
      () => this.choose(null),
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
    this.plot = new Plot($("plot"), steps, (step) => this.go({ step: step.number }));
  }

  /** The address, with defaults for what it lacks or has wrong. */
  get route() {
    const route = readRoute();
    if (!this.firstStep) return { place: route.place };
    const step = this.steps[route.step - 1] ?? this.firstStep;
    return {
      ...route,
      step: step.number,
      view: this.views.includes(route.view) ? route.view : "diff",
    };
  }

  /** Changes the address. Only a jump adds to the browser's history. */
  go(changes, { isJump } = {}) {
    const { step, view } = this.route;
    history[isJump ? "pushState" : "replaceState"](null, "", linkTo({ step, view, ...changes }));
    return this.follow();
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
      { step: origin.step, view: view === "split" ? view : "diff", op: origin.id },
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
    if (!this.#shown || this.#shown.step !== step || this.#shown.view !== route.view) {
      document.body.ariaBusy = true;
      const content = await this.#load(step, route.view);
      if (turn !== this.#turn) return;
      this.#show(step, route.view, content);
    }
    const line = route.op == null ? null : this.code.listing("after")?.lineOf(route.op);
    this.#select(line == null ? route.place : { side: "after", line });
    document.body.ariaBusy = false;
  }

  async #load(step, view) {
    if (!step) {
      const { ir, culprit } = this.index;
      return { after: await Listing.load(ir), culprit, note: !ir && "There is no IR to show." };
    }
    if (view === "patterns") {
      const attempts = step.patterns == null ? undefined : await loadPart(step.patterns);
      return { attempts, note: !attempts && "The trace has no pattern or fold for this step." };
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
    const note =
      (!before && !after && "The trace does not have this IR.") ||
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
      note,
      isSplit: Boolean(runs) && view === "split",
      step: step.number,
    };
  }

  #show(step, view, content) {
    const last = this.#shown;
    const keepsScroll =
      !content.runs && !last?.isDiff && last?.step?.path_ids.at(-1) === step?.path_ids.at(-1);
    this.#shown = { step, view, isDiff: Boolean(content.runs) };
    this.#value = null;
    say($("note"), content.note || null);
    $("code").hidden = $("copy").hidden = view === "patterns";
    $("patterns").hidden = view !== "patterns";
    if (step) {
      const link = (number) => h("a", { href: linkTo({ step: number, view }) }, `step ${number}`);
      const varies = (key) => this.index.steps.some((other) => other[key] !== step[key]);
      $("heading").replaceChildren(...stepHeading(step, link, varies));
      for (const button of $("views").children) setPressed(button, button.value === view);
      this.stepList.select(step);
      this.plot.select(step);
    }
    this.patterns.show(content.attempts);
    this.code.show({ ...content, keepsScroll });
    if (content.culprit != null) this.code.list.reveal(content.culprit);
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
    const attempts = this.patterns.search(query);
    const found = $("patterns").hidden
      ? count(this.#matches.length, "line")
      : count(attempts, "attempt");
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
    if (listing) return navigator.clipboard.writeText(`${listing.lines.join("\n")}\n`);
  }
}
