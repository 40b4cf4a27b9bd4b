//! Which of the files that a process had mapped hold part of its IR.

use std::io;

use super::{PrintOptions, Result, Roots, Stop};
use crate::ir::{AttrTypeWalker, AttributeKind, Entity};

impl Stop {
    /// Reads from all the data of all the IR. A core notes which of its files that takes.
    pub(crate) fn touch_data(&self) -> Result<()> {
        let (roots, mut terms) = (self.roots(Roots::All)?, AttrTypeWalker::default());
        for term in roots.iter().flat_map(|root| root.inner.walk()).flat_map(|op| op.held_terms()) {
            terms.walk(term, |term| {
                // What is damaged here leads to no file.
                if let Ok(Entity::Attribute(attribute)) = term
                    && let Ok(AttributeKind::DenseResource(resource, _)) = attribute.kind()
                    && let Ok(Some((data, _))) = resource.blob()
                {
                    self.snapshot().target().stream(data, &mut |_, _| false);
                }
            });
        }
        // Only a dialect's own printer knows where its resources lie.
        let custom = PrintOptions::new().custom(true);
        self.print_all(roots, custom, io::sink()).map(drop)
    }
}
