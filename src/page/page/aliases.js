// Listings hold long attributes by their aliases. This spells them out again.

const ALIAS = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|loc\((#loc\d*)\)|#[\w$]+(?![\w$.<])/g;

const aliases = {
  /** The text of each, by its name. */
  texts: new Map(),
  areShown: true,

  /** `open` are the names that `text` lies within. IR with marks may use such a name by itself. */
  spellOut(text, open = []) {
    if (!this.texts.size) return text;
    return text.replace(ALIAS, (whole, location) => {
      const name = location ?? whole;
      if (!this.texts.has(name) || open.includes(name)) return whole;
      return this.spellOut(this.texts.get(name), [...open, name]);
    });
  },

  /** The text as the reader has asked for it. */
  asShown(text) {
    return this.areShown ? text : this.spellOut(text);
  },

  /** A line that defines each alias that `text` needs. */
  definitions(text) {
    const names = new Set();
    const see = (text) => {
      for (const [whole, location] of text.matchAll(ALIAS)) {
        const name = location ?? whole;
        if (!this.texts.has(name) || names.has(name)) continue;
        names.add(name);
        see(this.texts.get(name));
      }
    };
    see(text);
    return [...names].map((name) => `${name} = ${this.texts.get(name)}`);
  },
};
