// A list of any length, of which only the rows in view exist.

/** Browsers cap an element's height. Past this, a pixel of scrolling moves more than a pixel. */
const MAX_EXTENT = 8e6;

class VirtualList {
  #length = 0;
  #first = 0;
  #draw;

  constructor(element, rowHeight) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.rows = h("div.rows");
    this.extent = h("div");
    element.classList.add("list");
    element.style.setProperty("--row", `${rowHeight}px`);
    element.append(this.rows, this.extent);
    element.addEventListener("scroll", () => this.#update());
    new ResizeObserver(() => this.#update()).observe(element);
  }

  /** `draw(index)` makes a row's element. */
  fill(length, draw) {
    this.#length = length;
    this.#draw = draw;
    this.extent.style.height = `${Math.min(length * this.rowHeight, MAX_EXTENT)}px`;
    this.redraw();
  }

  redraw() {
    this.rows.replaceChildren();
    this.#update();
  }

  /** Scrolls to a row, unless it is in view. */
  reveal(index) {
    const [top, height] = [index * this.rowHeight, this.element.clientHeight];
    if (top < this.#top || top + this.rowHeight > this.#top + height) {
      this.element.scrollTop = (top - height / 3) / this.#scale;
      this.#update();
    }
  }

  /** The index of the first row in view. */
  get first() {
    return Math.round(this.#top / this.rowHeight);
  }

  set first(index) {
    this.element.scrollTop = (index * this.rowHeight) / this.#scale;
    this.#update();
  }

  get #scale() {
    const [whole, height] = [this.#length * this.rowHeight, this.element.clientHeight];
    return whole > MAX_EXTENT ? (whole - height) / (MAX_EXTENT - height) : 1;
  }

  get #top() {
    return Math.max(0, this.element.scrollTop) * this.#scale;
  }

  /** Rows that stay in view are kept, and with them a selection of their text. */
  #update() {
    const { rows, rowHeight, element } = this;
    const [top, left] = [this.#top, element.scrollLeft];
    const first = Math.floor(top / rowHeight);
    const end = Math.min(this.#length, Math.ceil((top + element.clientHeight) / rowHeight));
    const kept = () => rows.childElementCount;
    for (; kept() && this.#first < first; this.#first++) rows.firstChild.remove();
    while (kept() && this.#first + kept() > end) rows.lastChild.remove();
    if (!kept()) this.#first = first;
    while (this.#first > first) rows.prepend(this.#draw(--this.#first));
    while (first + kept() < end) rows.append(this.#draw(first + kept()));
    rows.style.translate = `0 ${Math.round(first * rowHeight - top)}px`;
    rows.style.setProperty("--left", `${-left}px`);
  }
}
