//! The table from qualified names to a module's classes and variables.
//!
//! Compilers rarely emit a name index, so this one is built in a parallel pass over every unit.
//! It holds hashes of names ([`Key`]) and no text, as sorted records that are the same bytes in
//! memory and in the cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use gimli::{AttributeValue, EndianSlice, LittleEndian, Section, UnitOffset};
use rustc_hash::{FxHashMap, FxHashSet};

use super::die::{Die, Unit, is_class};
use super::dwarf::DebugInfo;
use super::names::Namer;
use super::outline::{Node, Role};
use super::part::{Header, Part, PartId, UnitId, UnitStart};
use super::spelling::{self, ANONYMOUS_NAMESPACE, Key};
use super::types::Type;
use super::variables::static_address;
use crate::escape::printable_path;
use crate::parallel;
use crate::target::LinkAddr;

/// Changes with the records' format and with what is indexed.
const VERSION: u32 = 2;

/// How much DWARF is read before its pages are given back.
const RELEASE_EVERY: usize = 8 << 20;

/// Where an entry with a given name is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    key: Key,
    unit: UnitId,
    offset: u32,
}

impl Record {
    const SIZE: usize = 32;

    fn encode(self) -> impl Iterator<Item = u8> {
        let (part, argument) = match self.unit.part {
            PartId::Main => (0, 0),
            PartId::Supplement => (1, 0),
            PartId::Split(skeleton) => (2, skeleton as u64),
            PartId::PackagedType(row) => (3, row.into()),
        };
        let (section, start) = match self.unit.start {
            UnitStart::Info(start) => (0, start as u64),
            UnitStart::Types(start) => (1, start as u64),
        };
        let packed = u64::from(self.offset) << 32 | section << 8 | part;
        [self.key.0, argument, start, packed].into_iter().flat_map(u64::to_le_bytes)
    }

    fn decode(bytes: &[u8; Self::SIZE]) -> Self {
        let (words, _) = bytes.as_chunks();
        let [key, argument, start, packed] = std::array::from_fn(|i| u64::from_le_bytes(words[i]));
        let part = match packed as u8 {
            0 => PartId::Main,
            1 => PartId::Supplement,
            2 => PartId::Split(argument as usize),
            _ => PartId::PackagedType(argument as u32),
        };
        let start = match (packed >> 8) as u8 {
            0 => UnitStart::Info(start as usize),
            _ => UnitStart::Types(start as usize),
        };
        Self { key: Key(key), unit: UnitId { part, start }, offset: (packed >> 32) as u32 }
    }
}

/// Encoded records, sorted.
pub struct Index(Vec<u8>);

impl Index {
    fn records(&self) -> &[[u8; Record::SIZE]] {
        self.0.as_chunks().0
    }

    fn find(&self, key: Key) -> impl Iterator<Item = Record> {
        let records = self.records();
        let first = records.partition_point(|record| Record::decode(record).key < key);
        records[first..].iter().map(Record::decode).take_while(move |record| record.key == key)
    }
}

impl DebugInfo {
    fn index(self: &Arc<Self>) -> &Index {
        self.index.get_or_init(|| {
            let cache = &self.locator.settings.cache;
            // The sample makes a change of hash function a miss.
            let sample = Key::of_type("a::b<const long int, 4U>").0;
            let key = format!("index {VERSION} {sample:x} {}", self.identity());
            Index(cache.load(&key).unwrap_or_else(|| {
                let (records, damaged) = build(self);
                let bytes: Vec<u8> = records.into_iter().flat_map(Record::encode).collect();
                if damaged {
                    let path = printable_path(self.elf().path());
                    self.locator.warn(format!(
                        "the DWARF in {path} is damaged; some types and variables are lost"
                    ));
                } else if self.is_whole() {
                    cache.store(&key, &bytes);
                }
                bytes
            }))
        })
    }

    fn entry(self: &Arc<Self>, record: Record) -> Option<Die> {
        self.unit(record.unit)?.die(UnitOffset(record.offset as usize))
    }

    fn named(self: &Arc<Self>, key: Key) -> impl Iterator<Item = Die> {
        self.index().find(key).filter_map(|record| self.entry(record))
    }

    /// Every definition that the index keeps for a type's name.
    pub fn definitions(self: &Arc<Self>, name: &str) -> impl Iterator<Item = Type> {
        self.named(Key::of_type(name)).filter(|die| is_class(die.tag())).filter_map(Type::new)
    }

    /// The definition of a class. Files may each have their own class of one name in an
    /// anonymous namespace; unless they are laid out alike, the name tells nothing.
    pub fn class(self: &Arc<Self>, name: &str) -> Option<Type> {
        let mut definitions = self.definitions(name);
        let first = definitions.next()?;
        definitions.all(|other| other.is_laid_out_like(&first)).then_some(first)
    }

    /// Whether any unit says that this namespace is inline.
    pub fn is_inline_namespace(self: &Arc<Self>, name: &str) -> bool {
        self.named(Key::of_type(name)).any(|die| die.tag() == gimli::DW_TAG_namespace)
    }

    #[cfg(any(test, fuzzing))]
    pub fn classes(self: &Arc<Self>) -> impl Iterator<Item = Type> {
        let entries =
            self.index().records().iter().filter_map(|bytes| self.entry(Record::decode(bytes)));
        entries.filter(|die| is_class(die.tag())).filter_map(Type::new)
    }

    /// The address and type of a variable. An exported one hides the `static` ones of its name.
    pub fn variable(self: &Arc<Self>, name: &str) -> Option<(LinkAddr, Option<Type>)> {
        let placed =
            self.named(Key::of_variable(name)).filter_map(|die| Some((static_address(&die)?, die)));
        let is_static = |die: &Die| !die.lineage().any(|die| die.flag(gimli::DW_AT_external));
        let (address, die) = placed.min_by_key(|(_, die)| is_static(die))?;
        Some((address, Type::of(&die)))
    }
}

/// A share of the work.
enum Job<'a> {
    Unit(&'a Arc<Part>, &'a Header),
    Part(PartId),
}

/// The sorted records, and whether any unit was damaged.
fn build(info: &Arc<DebugInfo>) -> (Vec<Record>, bool) {
    let parts = info.shared_parts();
    let units = parts
        .iter()
        .flat_map(|part| part.headers().iter().map(move |header| Job::Unit(part, header)));
    let jobs: Vec<_> = units.chain(info.packaged_types().map(Job::Part)).collect();
    let listed =
        |header: &Header| header.debug_info_offset().map_or(0, |_| header.length_including_self());
    let listed = info.main().headers().iter().map(listed).sum::<usize>() as u64;
    let damaged = AtomicBool::new(listed != info.elf().section_size(".debug_info"));

    let (next, unreleased) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let name = printable_path(info.elf().path().file_name().unwrap_or_default().as_ref());
    let progress =
        info.locator.settings.options.observer.steps(&format!("indexing {name}"), jobs.len());
    let workers = parallel::on_each_core(jobs.len(), || {
        let mut worker = Worker::new(info, &damaged);
        while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
            let bytes = match *job {
                Job::Unit(part, header) => worker.unit(part, header),
                Job::Part(id) => worker.part(id),
            };
            if unreleased.fetch_add(bytes, Relaxed) >= RELEASE_EVERY {
                unreleased.store(0, Relaxed);
                parts.iter().for_each(|part| part.release());
                info.release_package();
            }
            progress.advance(1);
        }
        (worker.shared, worker.private)
    });
    parts.iter().for_each(|part| part.release());
    info.release_package();

    let (shared, private): (Vec<_>, Vec<_>) = workers.into_iter().unzip();
    let mut records = shared.concat();
    records.sort_unstable();
    records.dedup_by_key(|record| record.key);
    records.extend(private.into_iter().flatten());
    records.sort_unstable();
    (records, damaged.into_inner())
}

/// The keys of a node's name.
#[derive(Clone, Copy)]
struct Keys {
    as_type: Key,
    as_variable: Key,
    /// Whether it involves an anonymous namespace, so that each file's is a different thing.
    private: bool,
}

impl Keys {
    const GLOBAL: Self = Self { as_type: Key::TYPES, as_variable: Key::VARIABLES, private: false };

    fn of(name: &str) -> Self {
        let private = name.contains(ANONYMOUS_NAMESPACE);
        Self { as_type: Key::of_type(name), as_variable: Key::of_variable(name), private }
    }

    fn child(self, name: Name) -> Self {
        let private = self.private || name.private;
        Self {
            as_type: self.as_type.child(name.hash),
            as_variable: self.as_variable.child(name.hash),
            private,
        }
    }

    fn anonymous_namespace(self) -> Self {
        Self {
            as_variable: self.as_variable,
            ..self.child(Name::new(ANONYMOUS_NAMESPACE.as_bytes()))
        }
    }
}

/// What the index needs of an unqualified name.
#[derive(Clone, Copy)]
struct Name {
    hash: u64,
    has_arguments: bool,
    private: bool,
}

impl Name {
    fn new(text: &[u8]) -> Self {
        let mut parentheses = memchr::memchr_iter(b'(', text);
        Self {
            hash: spelling::hash(text),
            has_arguments: text.ends_with(b">"),
            private: parentheses.any(|at| text[at..].starts_with(ANONYMOUS_NAMESPACE.as_bytes())),
        }
    }
}

/// How an entry is named.
enum Naming {
    Anonymous,
    Own(Name),
    /// As an earlier node of its unit is.
    Like(usize),
    /// In a way that only a [`Namer`] can work out.
    Indirect,
}

/// One thread's share of the index.
struct Worker<'a> {
    info: &'a Arc<DebugInfo>,
    damaged: &'a AtomicBool,
    /// The first definition of each class that is the same in every unit.
    shared: Vec<Record>,
    seen: FxHashSet<Key>,
    /// Variables, and the classes that are not.
    private: Vec<Record>,
    /// By offset in the main `.debug_str`. The linker merged the strings, so most recur.
    names: FxHashMap<usize, Name>,
}

impl<'a> Worker<'a> {
    fn new(info: &'a Arc<DebugInfo>, damaged: &'a AtomicBool) -> Self {
        let (seen, names) = Default::default();
        Self { info, damaged, shared: Vec::new(), seen, private: Vec::new(), names }
    }

    /// Indexes a part that is not kept open. Returns how many bytes that read.
    fn part(&mut self, id: PartId) -> usize {
        let Some(part) = self.info.open_part(id) else { return 0 };
        part.headers().iter().map(|header| self.unit(&part, header)).sum()
    }

    /// Returns how many bytes it read.
    fn unit(&mut self, part: &Arc<Part>, header: &Header) -> usize {
        let Some(data) = part.parse_unit(header.clone()) else {
            self.damaged.store(true, Relaxed);
            return 0;
        };
        let unit = Unit { info: self.info.clone(), part: part.clone(), data: Arc::new(data) };
        if part.id == PartId::Main && unit.raw().dwo_id.is_some() {
            return self.part(PartId::Split(header.offset().0));
        }
        let outline = unit.outline();
        self.damaged.fetch_or(outline.damaged, Relaxed);
        let entries = unit.raw().range_from(header.root_offset()..);
        let entries = entries.as_deref().unwrap_or_default();

        let mut namer = Namer::default();
        let mut keys: Vec<Option<Keys>> = Vec::with_capacity(outline.nodes.len());
        for node in &outline.nodes {
            let scope = node.parent.map_or(Some(Keys::GLOBAL), |parent| keys[parent as usize]);
            let own = match self.naming(&unit, entries, node) {
                Some(Naming::Own(name)) => scope.map(|scope| scope.child(name)),
                Some(Naming::Like(index)) if index < keys.len() => keys[index],
                Some(Naming::Like(_) | Naming::Indirect) => unit
                    .die(node.offset())
                    .and_then(|die| namer.name(&die))
                    .map(|name| Keys::of(&name)),
                Some(Naming::Anonymous)
                    if matches!(node.role, Role::Namespace | Role::InlineNamespace) =>
                {
                    scope.map(Keys::anonymous_namespace)
                }
                Some(Naming::Anonymous) | None => None,
            };
            keys.push(own);
            let Some(own) = own else { continue };
            let record = |key| Record { key, unit: unit.data.id, offset: node.offset };
            match node.role {
                Role::Variable => self.private.push(record(own.as_variable)),
                Role::Class if own.private => self.private.push(record(own.as_type)),
                Role::Class | Role::InlineNamespace if self.seen.insert(own.as_type) => {
                    self.shared.push(record(own.as_type))
                }
                _ => {}
            }
        }
        header.length_including_self()
    }

    /// Reads a node's name from borrowed bytes: the shared reader's reference count would
    /// bounce between the cores at every attribute.
    fn naming(&mut self, unit: &Unit, entries: &[u8], node: &Node) -> Option<Naming> {
        let raw = unit.raw();
        let input =
            EndianSlice::new(entries.get(node.offset().0 - raw.root_offset().0..)?, LittleEndian);
        let mut entry =
            gimli::EntriesRaw::new(input, raw.encoding(), &raw.abbreviations, node.offset());
        let mut name = None;
        for attribute in entry.read_abbreviation().ok()??.attributes() {
            match attribute.name() {
                gimli::DW_AT_name => {
                    name = Some(entry.read_attribute(*attribute).ok()?.raw_value())
                }
                gimli::DW_AT_specification
                | gimli::DW_AT_abstract_origin
                | gimli::DW_AT_signature => {
                    return Some(match entry.read_attribute(*attribute).ok()?.raw_value() {
                        AttributeValue::UnitRef(offset) => {
                            Naming::Like(unit.outline().find(offset)?)
                        }
                        _ => Naming::Indirect,
                    });
                }
                _ => entry.skip_attributes(std::slice::from_ref(attribute)).ok()?,
            }
        }
        let dwarf = &unit.part.dwarf;
        let name = match name {
            None => return Some(Naming::Anonymous),
            Some(AttributeValue::String(text)) => Name::new(&text),
            Some(AttributeValue::DebugStrRef(offset)) => self.name_at(&unit.part, offset.0)?,
            Some(AttributeValue::DebugStrOffsetsIndex(index)) => {
                self.name_at(&unit.part, dwarf.string_offset(raw, index).ok()?.0)?
            }
            Some(AttributeValue::DebugStrRefSup(offset)) => {
                Name::new(&dwarf.sup_string(offset).ok()?)
            }
            Some(_) => return Some(Naming::Indirect),
        };
        let is_class = matches!(node.role, Role::Class | Role::ClassDeclaration);
        let lacks_arguments = is_class && node.is_template && !name.has_arguments;
        Some(if lacks_arguments { Naming::Indirect } else { Naming::Own(name) })
    }

    fn name_at(&mut self, part: &Part, offset: usize) -> Option<Name> {
        let read = || {
            let strings = part.dwarf.debug_str.reader().bytes();
            Some(Name::new(super::elf::split_c_string(strings.get(offset..)?)?.0))
        };
        if part.id != PartId::Main {
            return read();
        }
        Some(match self.names.entry(offset) {
            std::collections::hash_map::Entry::Occupied(known) => *known.get(),
            std::collections::hash_map::Entry::Vacant(slot) => *slot.insert(read()?),
        })
    }
}
