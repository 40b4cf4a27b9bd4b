//! Differences between two traces that say nothing about what the compilers did, and IR without them.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diff::names::{resolve, string_at};
use crate::print::Fidelity;
use crate::size::Size;
use crate::traces::records::{Piece, ResourceRecord};
use crate::traces::symbols::split_name;
use crate::traces::syntax::{dictionaries, literals, resource_keys};
use crate::traces::{Ir, Result, Trace, Version};

/// What all the states of one trace hold.
#[derive(Default)]
pub struct Survey {
    /// Each with where it is first defined, unless it is only declared. The order of threads has no
    /// part in that for the states of outermost ops, so these come first.
    symbols: FxHashMap<String, Option<(bool, usize)>>,
    paths: FxHashSet<String>,
    ops: FxHashMap<Arc<str>, OpKind>,
    /// A hash of the content of each large constant, by its id.
    constants: FxHashMap<u64, u64>,
    /// The keys of its resources.
    resources: FxHashSet<String>,
    pub has_marks: bool,
}

/// The ops of one name.
#[derive(Default)]
struct OpKind {
    count: usize,
    attributes: FxHashMap<String, Attribute>,
}

struct Attribute {
    count: usize,
    /// Its entry, if it has a value and that is always the same.
    text: Option<String>,
    looks_default: bool,
}

impl Survey {
    pub fn of(trace: &Trace) -> Result<Self> {
        let outermost = trace.steps().iter().filter(|step| step.depth == 0);
        let outermost = outermost.flat_map(|step| step.before.into_iter().chain(step.after));
        let outermost: FxHashSet<_> =
            outermost.chain(trace.index.pipelines.values().copied()).collect();
        let (mut survey, mut seen) = (Self::default(), 0);
        for version in trace.versions() {
            let ir = trace.ir_shortened(version)?;
            for definition in ir.definitions() {
                let op = &ir.ops[definition.index];
                let has_body =
                    ir.ops.get(definition.index + 1).is_some_and(|it| it.depth > op.depth);
                let first = survey.symbols.entry(definition.name.into()).or_default();
                let place = (!outermost.contains(&version), seen);
                if has_body || !op.name.contains("func") {
                    *first = Some(first.map_or(place, |first| first.min(place)));
                }
                seen += 1;
            }
            survey.add_constants(trace, &ir)?;
            survey.add_attributes(&ir);
            let paths = literals(&ir.text).filter(|it| is_path(&ir.text[it.start..], it.len()));
            survey.paths.extend(paths.map(|it| ir.text[it].into()));
            survey
                .resources
                .extend(resource_keys(&ir.text).map(|it| ir.text[it].trim_matches('"').into()));
            survey.has_marks |= ir.fidelity != Fidelity::Exact;
        }
        Ok(survey)
    }

    fn add_constants(&mut self, trace: &Trace, ir: &Ir) -> Result<()> {
        for &(_, constant) in &ir.constants {
            if let Entry::Vacant(entry) = self.constants.entry(constant.constant) {
                let mut hash = DefaultHasher::new();
                for part in trace.parts(vec![Piece::Constant(constant)]) {
                    hash.write(part.map_err(|problem| trace.error(problem))?.as_bytes());
                }
                entry.insert(hash.finish());
            }
        }
        Ok(())
    }

    fn add_attributes(&mut self, ir: &Ir) {
        ir.ops.iter().for_each(|op| self.ops.entry(op.name.clone()).or_default().count += 1);
        for (line, owner) in ir.text.lines().zip(ir.owners()) {
            let Some(kind) = owner.and_then(|it| self.ops.get_mut(&ir.ops[it].name)) else {
                continue;
            };
            for entry in dictionaries(line).into_iter().flat_map(|it| it.entries) {
                let Some(known) = kind.attributes.get_mut(entry.name) else {
                    let text = (!entry.value.is_empty()).then(|| entry.text.into());
                    let new = Attribute { count: 1, text, looks_default: entry.looks_default() };
                    kind.attributes.insert(entry.name.into(), new);
                    continue;
                };
                known.count += 1;
                known.text.take_if(|text| text != entry.text);
            }
        }
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.contains_key(name)
    }

    /// The symbols that it defines and `other` does not know, in order.
    fn own_symbols(&self, other: &Self) -> Vec<&str> {
        let own = self.symbols.iter().filter(|(name, _)| !other.has_symbol(name));
        let own: BTreeMap<_, _> =
            own.filter_map(|(name, first)| Some(((*first)?, &**name))).collect();
        own.into_values().collect()
    }
}

/// Whether the literal of this length that `text` starts with is a path, or the file of a location.
fn is_path(text: &str, len: usize) -> bool {
    ["\"/", "\"./", "\"../"].iter().any(|start| text.starts_with(start))
        || matches!(text.as_bytes()[len..], [b':', b'0'..=b'9', ..])
}

/// What is left out of one trace's IR, or spelled as the other trace has it.
pub struct Noise<'t> {
    pub trace: &'t Trace,
    pub survey: &'t Survey,
    /// The names of attributes, by the name of their op.
    attributes: FxHashMap<&'t str, Vec<&'t str>>,
    paths: FxHashSet<&'t str>,
    /// The resources whose data both traces know, by key.
    resources: FxHashMap<&'t str, &'t [ResourceRecord]>,
    pub renamed: FxHashMap<&'t str, &'t str>,
    /// A line for each thing.
    pub notes: BTreeSet<String>,
    /// Whether it leaves out an attribute that may be no default.
    pub is_doubtful: bool,
}

/// What tells one state from another.
#[derive(Clone, Copy, PartialEq)]
pub struct Digest {
    /// Of all but the names of values and blocks.
    pub text: u64,
    /// Of only the names of its ops, and how they nest.
    pub ops: u64,
}

impl<'t> Noise<'t> {
    /// An attribute that only one trace has, always with one value, is taken for a new default if every
    /// op of its kind has it and the value looks like one. If `is_lenient`, either will do.
    pub fn between(
        traces: [&'t Trace; 2],
        surveys: &'t [Survey; 2],
        is_lenient: bool,
    ) -> [Self; 2] {
        let [a, mut b] = [0, 1].map(|side| {
            let (survey, other, label) = (&surveys[side], &surveys[1 - side], super::SIDES[side]);
            let known = traces[side].index.resources.iter();
            let known = known.filter(|it| traces[1 - side].index.resources.contains_key(it.0));
            let mut noise = Self {
                resources: known.map(|(key, records)| (&**key, &records[..])).collect(),
                trace: traces[side],
                survey,
                attributes: FxHashMap::default(),
                paths: survey.paths.difference(&other.paths).map(|it| &**it).collect(),
                renamed: FxHashMap::default(),
                notes: BTreeSet::new(),
                is_doubtful: false,
            };
            for (op, kind) in &survey.ops {
                let Some(theirs) = other.ops.get(op) else { continue };
                let own = kind.attributes.iter().filter(|it| !theirs.attributes.contains_key(it.0));
                for (name, Attribute { count, text, looks_default }) in own {
                    let signs = usize::from(*count >= kind.count) + usize::from(*looks_default);
                    if let Some(text) =
                        text.as_ref().filter(|_| signs + usize::from(is_lenient) >= 2)
                    {
                        noise.attributes.entry(op).or_default().push(name);
                        noise.notes.insert(format!("only {label} has {{{text}}} on {op}"));
                        noise.is_doubtful |= signs < 2;
                    }
                }
            }
            let paths = noise.paths.iter().map(|path| format!("only {label} has the path {path}"));
            noise.notes.extend(paths);
            noise
        });
        let (ours, theirs) = (b.survey.own_symbols(a.survey), a.survey.own_symbols(b.survey));
        b.renamed = ours.into_iter().zip(theirs).collect();
        b.notes
            .extend(b.renamed.iter().map(|(ours, theirs)| format!("A's @{theirs} is B's @{ours}")));
        [a, b]
    }

    /// That of each state, by its id.
    pub fn digests(&self) -> Result<FxHashMap<u64, Digest>> {
        let versions = self.trace.versions().into_iter();
        versions.map(|it| Ok((it.id, self.digest(&self.trace.ir_shortened(it)?, it)))).collect()
    }

    /// Whether it has a resource whose data cannot be compared.
    pub fn lacks_resources(&self) -> bool {
        self.survey.resources.iter().any(|key| !self.resources.contains_key(&**key))
    }

    pub fn digest(&self, ir: &Ir, at: Version) -> Digest {
        let [mut text, mut ops] = [DefaultHasher::new(), DefaultHasher::new()];
        for line in resolve(&self.clean(ir, at)) {
            line.shape.hash(&mut text);
            line.names.iter().for_each(|name| name.definition.hash(&mut text));
        }
        ir.ops.iter().for_each(|op| (&op.name, op.depth).hash(&mut ops));
        Digest { text: text.finish(), ops: ops.finish() }
    }

    /// The text without the noise, line for line, and with each large constant named by its content.
    /// Its resources are as in the state `at`.
    pub fn clean(&self, ir: &Ir, at: Version) -> String {
        let (mut text, mut done) = (String::with_capacity(ir.text.len()), 0);
        for (range, constant) in &ir.constants {
            let hash = self.survey.constants.get(&constant.constant).unwrap_or(&0);
            text += &ir.text[done..range.start];
            text += &format!("<<constant {hash:016x}, {}>>", Size(constant.bytes));
            done = range.end;
        }
        text += &ir.text[done..];
        if !self.resources.is_empty() {
            text = self.with_resources(&text, at);
        }
        if !self.attributes.is_empty() {
            let line = |(line, owner): (_, Option<usize>)| {
                let names = owner.and_then(|it| self.attributes.get(&*ir.ops[it].name));
                names.map_or(Cow::Borrowed(line), |names| without(line, names).into())
            };
            text = text.split_inclusive('\n').zip(ir.owners()).map(line).collect();
        }
        if self.paths.is_empty() && self.renamed.is_empty() { text } else { self.respell(&text) }
    }

    fn with_resources(&self, text: &str, at: Version) -> String {
        let (mut new, mut done) = (String::with_capacity(text.len()), 0);
        for key in resource_keys(text) {
            let Some(all) = self.resources.get(text[key.clone()].trim_matches('"')) else {
                continue;
            };
            // A module that is put together may hold one that is first written with a later state.
            let latest = all.partition_point(|it| it.since <= at.id).saturating_sub(1);
            let ResourceRecord { hash, bytes, .. } = &all[latest];
            new += &text[done..key.end];
            new += &format!(" <<constant {hash}, {}>> ", Size(*bytes));
            done = key.end;
        }
        new + &text[done..]
    }

    fn respell(&self, mut text: &str) -> String {
        let mut new = String::with_capacity(text.len());
        while let Some(at) = memchr::memchr2(b'"', b'@', text.as_bytes()) {
            let start = at + usize::from(text[at..].starts_with('@'));
            let (name, rest) = split_name(&text[start..]);
            let token = match text[start..].starts_with('"') {
                true => &text[string_at(text.as_bytes(), start)],
                false => name,
            };
            new += &text[..start];
            match self.renamed.get(name) {
                _ if self.paths.contains(token) => new += "\"<path>\"",
                // A symbol has quotes only if its name needs them.
                Some(theirs) if start > at && split_name(theirs).1.is_empty() => new += theirs,
                Some(theirs) => new.extend(["\"", theirs, "\""]),
                None => new += token,
            }
            text = rest;
        }
        new + text
    }
}

/// A line without the attributes of these names.
fn without(line: &str, names: &[&str]) -> String {
    let (mut new, mut done) = (String::new(), 0);
    for dictionary in dictionaries(line) {
        let kept = dictionary.entries.iter().filter(|it| !names.contains(&it.name));
        let kept: Vec<_> = kept.map(|it| it.text).collect();
        let cut = if kept.is_empty() { dictionary.whole } else { dictionary.inside };
        new.extend([&line[done..cut.start.max(done)], &kept.join(", ")]);
        done = cut.end;
    }
    new + &line[done..]
}
