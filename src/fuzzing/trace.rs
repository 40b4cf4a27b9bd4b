//! The reader of traces.

use std::path::Path;

use crate::escape::printable;
use crate::traces::compare::compare;
use crate::traces::lineage::Start;
use crate::traces::log::Filter;
use crate::traces::{Moment, Trace, View};

/// `input` is a trace, or the lines of one: no fuzzer would get them through zstd unaided.
pub fn trace_file(input: &[u8]) {
    let file = match input.starts_with(b"{") {
        true => zstd::encode_all(input, 1).unwrap(),
        false => input.to_vec(),
    };
    let is_safe = |text: &str| text.split(['\n', '\t']).all(|part| printable(part) == part);
    let trace = match Trace::of(Path::new("trace"), file) {
        Ok(trace) => trace,
        Err(problem) => return assert!(is_safe(&problem.to_string())),
    };
    for step in trace.steps().iter().take(20) {
        assert!(is_safe(&format!("{} {}", step.pass.title(), step.anchor)));
        if let Some(Ok(ir)) = step.after.map(|version| trace.ir(version)) {
            assert!(is_safe(&ir.text) && ir.ops.iter().all(|op| is_safe(&op.location)));
            ir.owners().into_iter().flatten().for_each(|index| _ = ir.author(index));
        }
        for rewrite in trace.rewrites(step).take(20).flatten() {
            let (key, pattern, op) = (rewrite.key, rewrite.pattern, rewrite.op);
            assert!(is_safe(&format!("{key} {pattern} {} {}", op.name, op.location)));
        }
        assert!(trace.diff(step).ok().is_none_or(|diff| is_safe(&diff.to_string())));
    }
    for step in trace.steps().iter().take(5) {
        let view = View::new().module(true).aliases(true);
        for view in [view.clone().symbol(Some("f".into())), view] {
            let ir =
                trace.view(Some(Moment::after(step)), &view).and_then(|ir| trace.keep_origins(ir));
            assert!(ir.and_then(|ir| trace.in_full(ir)).ok().is_none_or(|ir| is_safe(&ir.text)));
        }
    }
    let texts = [
        compare([&trace, &trace]).map(|it| it.to_string()),
        trace.lineage(&Start::Op(2), false).map(|it| it.to_string()),
        trace.profile().map(|it| it.to_string()),
    ];
    assert!(texts.iter().flatten().all(|text| is_safe(text)));
    let _ = (trace.search("arith"), trace.units());
    for patterns in [false, true] {
        let filter = Filter { patterns, op: Some("arith.addi".into()), ..Filter::default() };
        trace.log(&filter).take(20).for_each(drop);
        let _ = trace.verdict(&filter);
    }
}
