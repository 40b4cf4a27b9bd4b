//! The syntax of dense and sparse constants.

use super::number::low_bits;
use super::term::Printer;
use crate::ir::{DenseArray, DenseElements, ElementData, Float, Result, Scalar};
use crate::layout::Quirk;

/// Constants with more elements are written as their raw bytes.
const MAX_SPELLED: u64 = 100;

impl<'c> Printer<'c> {
    pub fn dense(&mut self, elements: &DenseElements<'c>) {
        match self.is_elided(elements) {
            true => self.elided(),
            false => self.angled("dense", |p| p.elements(elements)),
        }
    }

    pub fn sparse(&mut self, indices: &DenseElements<'c>, values: &DenseElements<'c>) {
        if self.is_elided(indices) || self.is_elided(values) {
            return self.elided();
        }
        self.angled("sparse", |p| {
            if indices.count > 0 {
                p.or_mark(|p| p.nested_elements(indices));
                p.out.text(", ");
                p.elements(values);
            }
        });
    }

    fn elided(&mut self) {
        self.out.text(match self.cx.quirks().get(Quirk::ElidesToResource).holds {
            true => "dense_resource<__elided__>",
            false => r#"opaque<"elided_large_const", "0xDEADBEEF">"#,
        });
    }

    pub fn dense_array(&mut self, array: &DenseArray<'c>) {
        let (separator, end) = if let Some(element) = array.element {
            self.out.text("array<");
            self.ty(element);
            (": ", b'>')
        } else {
            let letter = if matches!(array.scalar, Scalar::Float(_)) { 'f' } else { 'i' };
            self.out.display(format_args!("[:{letter}{}", array.scalar.width()));
            (" ", b']')
        };
        self.out.text(if array.count > 0 { separator } else { "" });
        self.list(0..array.count as usize, |p, index| {
            p.scalar(array.scalar, &array.data[index * array.stride..][..array.stride]);
        });
        self.out.push(end);
    }

    fn is_elided(&self, elements: &DenseElements) -> bool {
        !elements.is_splat && self.renderer.options.elide.is_some_and(|most| elements.count > most)
    }

    fn elements(&mut self, elements: &DenseElements<'c>) {
        let is_numeric = elements.data != ElementData::Strings;
        if is_numeric && !elements.is_splat && elements.count > MAX_SPELLED {
            self.out.text("\"0x");
            self.out.hex(&elements.raw);
            self.out.push(b'"');
        } else {
            self.or_mark(|p| p.nested_elements(elements));
        }
    }

    /// The elements, in a pair of brackets for each dimension.
    fn nested_elements(&mut self, elements: &DenseElements<'c>) -> Result<()> {
        if elements.is_splat {
            return self.element(elements, 0);
        }
        // A dimension's bracket closes after a multiple of its and the inner ones' sizes.
        let periods: Vec<u64> = (elements.shape.iter().rev())
            .scan(1u64, |period, &size| {
                *period = period.saturating_mul(size as u64);
                Some(*period)
            })
            .collect();
        let boundaries =
            |index: u64| periods.iter().take_while(|&&p| index.is_multiple_of(p)).count();
        for index in 0..elements.count {
            if self.is_full() {
                break;
            }
            self.out.text(if index > 0 { ", " } else { "" });
            self.out.extend(std::iter::repeat_n(b'[', boundaries(index)));
            self.element(elements, index)?;
            self.out.extend(std::iter::repeat_n(b']', boundaries(index + 1)));
        }
        Ok(())
    }

    fn element(&mut self, elements: &DenseElements<'c>, index: u64) -> Result<()> {
        match elements.data {
            ElementData::Strings => self.string(&elements.scalar(index)?),
            ElementData::Bits => self.out.boolean(&elements.scalar(index)?),
            ElementData::Numbers { scalar, is_complex: false, .. } => {
                self.scalar(scalar, &elements.scalar(index)?);
            }
            ElementData::Numbers { scalar, .. } => {
                for (before, part) in [(b'(', 0), (b',', 1)] {
                    self.out.push(before);
                    self.scalar(scalar, &elements.scalar_as_iterated(index * 2 + part)?);
                }
                self.out.push(b')');
            }
        }
        Ok(())
    }

    fn scalar(&mut self, scalar: Scalar, bytes: &[u8]) {
        match scalar {
            Scalar::Integer { width: 1, .. } => self.out.boolean(bytes),
            Scalar::Integer { width, signed } => self.out.integer(bytes, width, signed),
            Scalar::Float(format) => {
                self.out.float(Float { format, bits: low_bits(bytes, format.width) });
            }
        }
    }
}
