//! How the printer differs from release to release.

/// What a release's printer does where they do not all agree. The tests prove each boundary on
/// the releases on both sides of it.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Generic form gives every value of a root its own number. Before, sibling regions each
    /// went on from their parent's count.
    pub unique_value_numbers: bool,
    /// The size that stands for `?` in a shape.
    pub dynamic_size: i64,
    /// What stands for an elided constant.
    pub elided_elements: &'static str,
    /// An `f64` written in hexadecimal keeps its type where a decimal one drops it.
    pub hex_f64_keeps_type: bool,
    /// A resource's key is quoted if it is not an identifier.
    pub quoted_resource_keys: bool,
    /// An empty symbol name is flagged, not printed as `@""`.
    pub flags_empty_symbols: bool,
}

impl Quirks {
    pub(super) fn of(llvm: u32) -> Self {
        Self {
            unique_value_numbers: llvm >= 19,
            dynamic_size: if llvm >= 16 { i64::MIN } else { -1 },
            elided_elements: match llvm {
                16.. => "dense_resource<__elided__>",
                _ => r#"opaque<"elided_large_const", "0xDEADBEEF">"#,
            },
            hex_f64_keeps_type: llvm >= 19,
            quoted_resource_keys: llvm >= 21,
            flags_empty_symbols: llvm >= 17,
        }
    }
}
