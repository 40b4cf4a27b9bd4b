//! Finds a class's virtual table in a module's file.
//!
//! Memory is not read, since a debugger hears of a module before the loader has relocated it.

use object::LittleEndian as LE;
use object::elf::{Rela64, Sym64};
use object::pod::slice_from_all_bytes;
use object::read::elf::Sym;
use rustc_hash::FxHashMap;

use crate::debuginfo::{Program, Section, demangle};
use crate::target::{Addr, LinkAddr, Module};

/// How many of a table's functions are read.
const MAX_SLOTS: u64 = 32;

pub struct Vtable {
    pub class: String,
    pub functions: Vec<Addr>,
}

impl Program {
    /// The tables of the module's classes that have `identifier` in their name and that `is_wanted`
    /// accepts, by their symbols, and by RTTI if the module is stripped.
    pub fn vtables(
        &self,
        module: &Module,
        identifier: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Vtable> {
        let counted = format!("{}{identifier}", identifier.len());
        let class = |mangled: &str| {
            let class = mangled.contains(&counted).then(|| demangled_class(mangled));
            class.flatten().filter(|class| is_wanted(class))
        };
        // The functions follow the offset to the object's top and the pointer to its RTTI.
        let mut tables: FxHashMap<_, _> = (self.symbols_with_prefix(module, "_ZTV").iter())
            .filter_map(|it| Some((module.to_link(it.addr).0 + 16, class(&it.name[4..])?)))
            .collect();
        let pointers = Pointers::of(self, module);
        if self.is_stripped(module)
            && let Some(constants) = self.section(module, ".rodata")
        {
            let names = strings_with(&constants, &counted);
            let names = names.filter_map(|(at, name)| Some((at, class(name)?))).collect();
            let infos = pointers.holders(&names).map(|(at, class)| (at.wrapping_sub(8), class));
            tables.extend(pointers.holders(&infos.collect()).map(|(at, class)| (at + 8, class)));
        }
        let slots = |first: u64| (0..MAX_SLOTS).map(move |index| first + index * 8);
        let values = pointers.values(tables.keys().flat_map(|&first| slots(first)));
        let table = |(first, class)| {
            let functions = slots(first).map_while(|slot| values.get(&slot).copied());
            Vtable { class, functions: functions.take_while(|&at| self.is_code(at)).collect() }
        };
        tables.into_iter().map(table).collect()
    }

    /// The functions in the table of a live object.
    pub fn virtual_functions(&self, object: Addr) -> Vec<Addr> {
        (0..MAX_SLOTS).map_while(|index| self.virtual_function(object, index)).collect()
    }

    /// The words of the module's data that the loader fills with `function`.
    pub fn pointers_to(&self, module: &Module, function: Addr) -> Vec<Addr> {
        let (pointers, wanted) = (Pointers::of(self, module), [(module.to_link(function).0, ())]);
        let holders = pointers.holders(&wanted.into_iter().collect());
        holders.map(|(at, ())| module.to_runtime(LinkAddr(at))).collect()
    }
}

fn demangled_class(mangled: &str) -> Option<String> {
    // gcc stars the names that are local to one file.
    let name = demangle(&format!("_ZTS{}", mangled.trim_start_matches('*')));
    name.strip_prefix("typeinfo name for ").map(String::from)
}

/// The C strings that have `part` in them, with their addresses. Data that is not text may come
/// right before one, so each is also tried from every place where a mangled class can start.
fn strings_with<'a>(section: &'a Section, part: &str) -> impl Iterator<Item = (u64, &'a str)> {
    let bytes = section.bytes();
    let found: Vec<_> = memchr::memmem::find_iter(bytes, part).collect();
    found.into_iter().flat_map(move |at| {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_*$".contains(byte);
        let start = at - bytes[..at].iter().rev().take_while(is_name).count();
        let end = at + memchr::memchr(0, &bytes[at..]).unwrap_or(0);
        let may_start = move |&it: &usize| it == at || b"*NZ".contains(&bytes[it]);
        (start..=at).filter(may_start).filter_map(move |it| {
            Some((section.address.0.wrapping_add(it as u64), str::from_utf8(&bytes[it..end]).ok()?))
        })
    })
}

/// The pointers in a module's constant data. Each question costs a pass over them.
struct Pointers<'a> {
    program: &'a Program,
    module: &'a Module,
    relocations: Option<Section>,
    symbols: Option<Section>,
    /// Where addresses are written out: for packed relocations, and for code that is never moved.
    data: Vec<Section>,
}

enum Pointee {
    /// A link-time address.
    Own(u64),
    /// The offset of an undefined symbol's name.
    Imported(u32),
}

impl<'a> Pointers<'a> {
    fn of(program: &'a Program, module: &'a Module) -> Self {
        let section = |name| program.section(module, name);
        let fixed = section(".rodata").filter(|_| module.bias == 0);
        let data = section(".data.rel.ro").into_iter().chain(fixed).collect();
        Self {
            program,
            module,
            relocations: section(".rela.dyn"),
            symbols: section(".dynsym"),
            data,
        }
    }

    /// Each pointer's link-time address and what it points to. Of two at one address, the later holds.
    fn all(&self) -> impl Iterator<Item = (u64, Pointee)> {
        fn entries<T: object::Pod>(section: &Option<Section>) -> &[T] {
            section
                .as_ref()
                .and_then(|it| slice_from_all_bytes(it.bytes()).ok())
                .unwrap_or_default()
        }
        let written = self.data.iter().flat_map(|section| {
            let words = section.bytes().as_chunks().0.iter().map(|&it| u64::from_le_bytes(it));
            let words = words.zip((0..).map(|index| section.address.0.wrapping_add(index * 8)));
            words.filter(|&(word, _)| word != 0).map(|(word, at)| (at, Pointee::Own(word)))
        });
        let symbols: &[Sym64<LE>] = entries(&self.symbols);
        let relocated = entries::<Rela64<LE>>(&self.relocations).iter().map(move |it| {
            let (index, addend) = (it.r_sym(LE, false) as usize, it.r_addend.get(LE));
            let pointee = match symbols.get(index).filter(|_| index != 0) {
                Some(symbol) if symbol.is_undefined(LE) => Pointee::Imported(symbol.st_name(LE)),
                Some(symbol) => Pointee::Own(symbol.st_value(LE).wrapping_add_signed(addend)),
                None => Pointee::Own(addend.cast_unsigned()),
            };
            (it.r_offset.get(LE), pointee)
        });
        written.chain(relocated)
    }

    /// The addresses of the pointers to any key of `wanted`, each with that key's value.
    fn holders<T: Clone>(&self, wanted: &FxHashMap<u64, T>) -> std::vec::IntoIter<(u64, T)> {
        if wanted.is_empty() {
            return Vec::new().into_iter();
        }
        let holders = self.all().filter_map(|(at, pointee)| match pointee {
            Pointee::Own(address) => Some((at, wanted.get(&address)?.clone())),
            Pointee::Imported(_) => None,
        });
        holders.collect::<Vec<_>>().into_iter()
    }

    /// What the pointers at these addresses will hold in the process.
    fn values(&self, addresses: impl Iterator<Item = u64>) -> FxHashMap<u64, Addr> {
        let addresses: rustc_hash::FxHashSet<_> = addresses.collect();
        if addresses.is_empty() {
            return FxHashMap::default();
        }
        let names = self.program.section(self.module, ".dynstr");
        let imported = |offset: u32| {
            let name = names.as_ref()?.bytes().get(offset as usize..)?;
            let name = std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
            let mut modules = self.program.target().modules().iter();
            Some(modules.find_map(|module| self.program.exported_by(module, name))?.addr)
        };
        let value = |(at, pointee)| match pointee {
            Pointee::Own(address) => Some((at, self.module.to_runtime(LinkAddr(address)))),
            Pointee::Imported(name) => Some((at, imported(name)?)),
        };
        self.all().filter(|(at, _)| addresses.contains(at)).filter_map(value).collect()
    }
}
