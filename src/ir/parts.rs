//! What types and attributes are made of, for walks that print nothing (AttrTypeSubElements.h).

use super::{
    Attribute, AttributeKind, Entity, LocationKind, Operation, Region, Result, Type, TypeKind,
    Value,
};

impl<'c> Entity<'c> {
    /// The types, attributes and locations that lie directly in a builtin one, less the keys of
    /// dictionaries. A dialect's own have none that can be known.
    pub fn parts(self) -> Result<Vec<Self>> {
        match self {
            Self::Type(ty) => type_parts(ty),
            Self::Attribute(attribute) => attribute_parts(attribute),
            Self::Location(location) => Ok(match location.kind()? {
                LocationKind::Name { child, .. } | LocationKind::Opaque { fallback: child } => {
                    vec![Self::Location(child)]
                }
                LocationKind::CallSite { callee, caller } => {
                    [callee, caller].map(Self::Location).into()
                }
                LocationKind::Fused { locations, metadata } => (locations.into_iter())
                    .map(Self::Location)
                    .chain(metadata.map(Self::Attribute))
                    .collect(),
                _ => Vec::new(),
            }),
            _ => Ok(Vec::new()),
        }
    }
}

impl<'c> Operation<'c> {
    /// The attributes among its properties, then the dictionary of its other ones.
    pub fn held_attributes(self) -> impl Iterator<Item = Attribute<'c>> + use<'c> {
        let slots = self.properties().into_iter().flat_map(|properties| {
            let only = properties.unregistered();
            properties.attributes.into_iter().map(|(entry, _)| entry.value).chain(only)
        });
        // Other kinds of property may stand where an attribute is expected.
        slots.filter(|slot| slot.storage().is_ok()).chain([self.attributes()])
    }

    /// The same, and then the types of its [values](Self::defined_values).
    pub fn held_terms(self) -> impl Iterator<Item = Entity<'c>> + use<'c> {
        let types = self.defined_values().flat_map(Value::ty).map(Entity::Type);
        self.held_attributes().map(Entity::Attribute).chain(types)
    }

    /// Its results, and the arguments of its blocks.
    pub fn defined_values(self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        let blocks = self.regions().into_iter().flatten().flat_map(Region::blocks).flatten();
        let arguments = blocks.flat_map(|block| block.arguments().unwrap_or_default());
        self.results().into_iter().flatten().chain(arguments)
    }
}

fn type_parts(ty: Type) -> Result<Vec<Entity>> {
    let (types, attributes) = match ty.kind()? {
        TypeKind::Complex(element) | TypeKind::Vector { element, .. } => (vec![element], [None; 2]),
        TypeKind::Function { inputs, results, .. } => ([inputs, results].concat(), [None; 2]),
        TypeKind::Tuple(types) => (types, [None; 2]),
        TypeKind::Tensor { element, encoding, .. } => (vec![element], [encoding, None]),
        TypeKind::MemRef { element, layout, memory_space, .. } => {
            (vec![element], [layout, memory_space])
        }
        _ => return Ok(Vec::new()),
    };
    let attributes = attributes.into_iter().flatten().map(Entity::Attribute);
    Ok(types.into_iter().map(Entity::Type).chain(attributes).collect())
}

fn attribute_parts(attribute: Attribute) -> Result<Vec<Entity>> {
    Ok(match attribute.kind()? {
        AttributeKind::Array(elements) => elements.into_iter().map(Entity::Attribute).collect(),
        AttributeKind::Dictionary(entries) => {
            entries.into_iter().map(|entry| Entity::Attribute(entry.value)).collect()
        }
        AttributeKind::Distinct(referenced) => vec![Entity::Attribute(referenced)],
        AttributeKind::Location(location) => Entity::Location(location).parts()?,
        AttributeKind::DenseElements(elements) => vec![Entity::Type(elements.ty)],
        AttributeKind::Type(ty)
        | AttributeKind::Integer(_, ty)
        | AttributeKind::Float(_, ty)
        | AttributeKind::DenseResource(_, ty)
        | AttributeKind::Sparse { ty, .. } => vec![Entity::Type(ty)],
        _ => Vec::new(),
    })
}
