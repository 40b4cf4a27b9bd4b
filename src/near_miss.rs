//! What a user may have meant by a name that matched nothing.

const MOST_SUGGESTIONS: usize = 3;

/// `; did you mean A or B?` for the names most like `wanted`, or nothing if none is like it.
pub fn did_you_mean<S: AsRef<str>>(wanted: &str, names: impl IntoIterator<Item = S>) -> String {
    let wanted = wanted.to_lowercase();
    let mut near: Vec<_> = (names.into_iter())
        .filter_map(|name| {
            let (name, lower) = (name.as_ref(), name.as_ref().to_lowercase());
            let distance = strsim::damerau_levenshtein(&wanted, &lower);
            let is_near = distance <= wanted.len().div_ceil(4) || lower.contains(&wanted);
            is_near.then(|| (distance, name.to_owned()))
        })
        .collect();
    near.sort();
    near.dedup();
    near.truncate(MOST_SUGGESTIONS);
    let names: Vec<_> = near.iter().map(|(_, name)| crate::escape::printable(name)).collect();
    match names.is_empty() {
        true => String::new(),
        false => format!("; did you mean {}?", names.join(" or ")),
    }
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn suggests_the_nearest_first() {
        assert_eq!(
            did_you_mean("cheepen", ["cse", "cheapen", "cheapen"]),
            "; did you mean cheapen?"
        );
        assert_eq!(
            did_you_mean("arith.mul", ["arith.mulsi_extended", "func.func", "arith.muli"]),
            "; did you mean arith.muli or arith.mulsi_extended?"
        );
        assert_eq!(did_you_mean("inline", ["cse"]), "");
    }
}
