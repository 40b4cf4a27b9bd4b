//! Where two compilations first part.
//!
//! Each trace is read twice, in the order of its file: once to learn what is mere `noise`, and once
//! to make a digest of each state without that. Then steps are paired (`pairing`), and only the states
//! at the first difference are read again.

mod noise;
mod pairing;
mod report;
mod rewrites;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::noise::{Digest, Noise, Survey};
use self::pairing::Pairing;
pub use self::report::{Comparison, Divergence, OtherOptions, Unpaired};
use super::{Ir, Result, Step, Trace, Version};
use crate::diff::{Diff, Side};

/// What the two traces are called.
const SIDES: [&str; 2] = ["A", "B"];

pub fn compare(traces: [&Trace; 2]) -> Result<Comparison> {
    for (side, trace) in traces.into_iter().enumerate() {
        trace.end()?;
        if trace.recording().generic && !traces[1 - side].recording().generic {
            let what = "each dialect's own form, which the other has; record both with --generic, or neither";
            return Err(trace.lacks(what.into()));
        }
    }
    let surveys = both(|side| Survey::of(traces[side]))?;
    let lenient = Noise::between(traces, &surveys, true);
    let is_doubtful = lenient.iter().any(|noise| noise.is_doubtful);
    let comparison = Comparer::new(lenient)?.compare()?;
    // What may be no default is passed over only on the way to another difference.
    match comparison.is_same() && is_doubtful {
        true => Comparer::new(Noise::between(traces, &surveys, false))?.compare(),
        false => Ok(comparison),
    }
}

/// Reads the two traces at once.
fn both<T: Send>(read: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    let (a, b) = std::thread::scope(|scope| {
        let b = scope.spawn(|| read(1));
        (read(0), b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    Ok([a?, b?])
}

struct Comparer<'t> {
    noise: [Noise<'t>; 2],
    digests: [FxHashMap<u64, Digest>; 2],
    pairing: Pairing<'t>,
}

/// For A and for B, a state with the side whose trace has it.
type States = [(usize, Option<Version>); 2];

/// A place where the traces may part: two steps, or what stands in one in place of something else.
#[derive(Clone, Copy)]
struct Place<'t> {
    steps: [Option<&'t Step>; 2],
    given: States,
    /// If only one ran a step here, the other has left what that was given.
    left: States,
}

impl<'t> Place<'t> {
    fn pair([a, b]: [&'t Step; 2]) -> Self {
        let (given, left) = ([(0, a.before), (1, b.before)], [(0, a.after), (1, b.after)]);
        Self { steps: [Some(a), Some(b)], given, left }
    }

    fn alone(side: usize, step: &'t Step) -> Self {
        let given = [(side, step.before); 2];
        let mut place = Self { steps: [None; 2], given, left: given };
        (place.steps[side], place.left[side]) = (Some(step), (side, step.after));
        place
    }

    /// Several passes may do together what one does in the other trace.
    fn in_gap([a, b]: &pairing::Sides<'t>) -> Vec<Self> {
        match (&a[..], &b[..]) {
            _ if a.len() == b.len() => a.iter().zip(b).map(|(a, b)| Self::pair([a, b])).collect(),
            (a, []) => a.iter().map(|step| Self::alone(0, step)).collect(),
            ([], b) => b.iter().map(|step| Self::alone(1, step)).collect(),
            _ => vec![Self {
                steps: [a, b].map(|steps| steps.iter().copied().find(|step| step.changed)),
                given: [(0, a[0].before), (1, b[0].before)],
                left: [(0, a[a.len() - 1].after), (1, b[b.len() - 1].after)],
            }],
        }
    }

    /// Whether one failed and the other did not.
    fn ends_otherwise(&self) -> bool {
        let [a, b] = self.steps.map(|step| step.is_some_and(|it| it.outcome.is_failure()));
        a != b
    }
}

impl<'t> Comparer<'t> {
    fn new(noise: [Noise<'t>; 2]) -> Result<Self> {
        let digests = both(|side| noise[side].digests())?;
        Ok(Self { pairing: Pairing::of(&noise), noise, digests })
    }

    fn compare(&self) -> Result<Comparison> {
        let Pairing { pairs, gaps, .. } = &self.pairing;
        let paired = pairs.iter().map(|&pair| Place::pair(pair));
        let mut places: Vec<_> = paired.chain(gaps.iter().flat_map(Place::in_gap)).collect();
        places.retain(|place| place.steps.iter().any(Option::is_some));
        places.sort_by_key(|place| self.pairing.rank(place.steps));

        let inputs = self.inputs();
        let by_text = places.iter().position(|place| self.parts(place, |it| it.text));
        // A pass may change the IR before it runs others, and is then itself the place.
        let got_other = |place: &&Place| {
            place.steps.iter().all(|step| step.is_some_and(|it| it.parent.is_none()))
                && self.is_same(place.given, |it| it.text) == Some(false)
        };
        let earlier = &places[..by_text.unwrap_or(places.len())];
        let outside = earlier.iter().find(got_other).filter(|_| inputs.is_none());
        // Once the texts differ, as a release's syntax may make them, the ops still tell.
        let by_ops = (inputs.is_some() || outside.is_some())
            .then(|| earlier.iter().find(|place| self.parts(place, |it| it.ops)));
        let first = by_ops.flatten().or(by_text.map(|at| &places[at]));

        let ends = [0, 1].map(|side| (side, self.noise[side].trace.last()));
        let comparison = Comparison {
            first: first.map(|place| self.divergence(place, place.left)).transpose()?,
            outside: outside.map(|place| self.divergence(place, place.given)).transpose()?,
            inputs,
            ends: match self.end_alike() {
                true => None,
                false => Some(self.diff(ends)?.1),
            },
            steps: pairs.len(),
            only: [0, 1].map(|side| self.unpaired(side)),
            options: self.other_options(),
            noise: self.noise.iter().flat_map(|it| &it.notes).cloned().collect(),
            warnings: self.warnings(),
        };
        // What was not seen is not known to be the same.
        for Noise { trace, .. } in self.noise.iter().filter(|_| comparison.is_same()) {
            for step in trace.steps().iter().filter(|_| trace.recording().symbol.is_none()) {
                trace.before(step)?;
                trace.after(step)?;
            }
        }
        Ok(comparison)
    }

    /// `None` if a trace lacks its state.
    fn is_same(&self, states: States, part: fn(Digest) -> u64) -> Option<bool> {
        let [a, b] = states.map(|(side, it)| Some(part(*self.digests[side].get(&it?.id)?)));
        Some(a? == b?)
    }

    /// Whether both were given the same there, and did not do the same with it.
    fn parts(&self, place: &Place, part: fn(Digest) -> u64) -> bool {
        self.is_same(place.given, part) == Some(true)
            && (self.is_same(place.left, part) == Some(false) || place.ends_otherwise())
    }

    /// Compilations that run side by side may end in any order.
    fn end_alike(&self) -> bool {
        let ends = [0, 1].map(|side| (side, self.noise[side].trace.last()));
        let [a, b] = [0, 1].map(|side| {
            let ends = self.noise[side].trace.index.pipelines.values();
            let mut ends: Vec<_> = ends.map(|it| self.digests[side][&it.id].text).collect();
            ends.sort_unstable();
            ends
        });
        self.is_same(ends, |it| it.text) == Some(true) || a.len() > 1 && a == b
    }

    /// How the modules that the first pipelines were given differ, if both are known and they do.
    fn inputs(&self) -> Option<Diff> {
        let input = |trace: &Trace| {
            let first = *trace.moments().first()?;
            let module = (trace.module(first).ok()?, first.version()?);
            (trace.recording().only.is_empty() && self.pairing.begin_alike).then_some(module)
        };
        let [a, b] = &self.noise;
        let ((ours, our_state), (theirs, their_state)) = (input(a.trace)?, input(b.trace)?);
        let differ = a.digest(&ours, our_state).text != b.digest(&theirs, their_state).text;
        differ.then(|| between(&a.clean(&ours, our_state), &b.clean(&theirs, their_state)))
    }

    /// The diff is empty if a trace lacks its state.
    fn diff(&self, states: States) -> Result<([Ir; 2], Diff)> {
        let [(ours, Some(a)), (theirs, Some(b))] = states else { return Ok(Default::default()) };
        let (ours, theirs) = (&self.noise[ours], &self.noise[theirs]);
        let irs = [ours.trace.ir_shortened(a)?, theirs.trace.ir_shortened(b)?];
        let diff = between(&ours.clean(&irs[0], a), &theirs.clean(&irs[1], b));
        Ok((irs, diff))
    }

    fn divergence(&self, place: &Place, states: States) -> Result<Divergence> {
        let (left, diff) = self.diff(states)?;
        let traces = self.noise.each_ref().map(|it| it.trace);
        let has_rewrites = traces.iter().all(|it| it.recording().rewrites);
        let got_same_text = self.is_same(place.given, |it| it.text) == Some(true);
        let rewrites = match place.steps {
            [Some(a), Some(b)] if has_rewrites && states == place.left => {
                // The lines that differed before tell nothing.
                let none = Diff::default();
                let diff = if got_same_text { &diff } else { &none };
                Some(rewrites::first_difference(traces, [a, b], &left, diff)?)
            }
            _ => None,
        };
        Ok(Divergence { steps: place.steps.map(|it| it.cloned()), rewrites, got_same_text, diff })
    }

    fn unpaired(&self, side: usize) -> Vec<Unpaired> {
        let mut by_pass = BTreeMap::<_, Vec<_>>::new();
        for &step in self.pairing.gaps.iter().flat_map(|gap| &gap[side]) {
            by_pass.entry(step.pass.title()).or_default().push(step);
        }
        let unpaired = |mut steps: Vec<&Step>| {
            steps.sort_by_key(|step| step.number);
            Unpaired {
                pass: steps[0].pass.clone(),
                steps: steps.iter().map(|it| it.number).collect(),
            }
        };
        let mut all: Vec<_> = by_pass.into_values().map(unpaired).collect();
        all.sort_by_key(|it| it.steps[0]);
        all
    }

    fn other_options(&self) -> Vec<OtherOptions> {
        let differing = self.pairing.pairs.iter().filter(|[a, b]| a.pass.options != b.pass.options);
        let distinct: BTreeMap<_, _> = differing
            .map(|[a, b]| ((a.pass.title(), &a.pass.options, &b.pass.options), &a.pass))
            .collect();
        let other = |((_, a, b), pass): ((_, &String, &String), &super::Pass)| OtherOptions {
            pass: pass.clone(),
            options: [a.clone(), b.clone()],
        };
        distinct.into_iter().map(other).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (noise @ Noise { trace, survey, .. }, label) in self.noise.iter().zip(SIDES) {
            let recording = trace.recording();
            let own = [
                (
                    noise.lacks_resources(),
                    "the data of some resources or elided constants is not known in both traces, and was not compared",
                ),
                (survey.has_marks, "some IR could not be read, and was not compared"),
                (
                    !recording.only.is_empty() || recording.symbol.is_some(),
                    "only some of its steps were recorded",
                ),
            ];
            let own = own.into_iter().filter(|it| it.0).map(|it| it.1);
            let all = trace.warnings().iter().map(|it| &**it).chain(own);
            warnings.extend(all.map(|warning| format!("{label}: {warning}")));
        }
        warnings
    }
}

fn between(a: &str, b: &str) -> Diff {
    Diff::between(Side::plain(a), Side::plain(b))
}
