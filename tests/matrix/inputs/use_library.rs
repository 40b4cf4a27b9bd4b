//! use_library CORE: exercises the public library on a core of branches.mlir.

use std::sync::{Arc, Mutex};

use irdump::{
    AttributeValue, ErrorKind, Fidelity, OpenOptions, PrintOptions, Process, Result, Roots,
    SpanKind, Stop, Text,
};

fn texts(text: &Text, kind: SpanKind, address: u64) -> Vec<&str> {
    let spans = text.spans().iter().filter(|it| it.kind == kind && it.address() == address);
    spans.map(|span| &text.as_str()[span.range.clone()]).collect()
}

fn spans(stop: &Stop) -> Result<()> {
    let main = stop.symbol("main")?;
    let (text, blocks) = (stop.text(main, PrintOptions::new())?, main.regions()?[0].blocks()?);
    assert_eq!((text.as_str(), text.fidelity()), (&*format!("{main}\n"), Fidelity::Exact));
    let ops = text.spans().iter().filter(|span| span.kind == SpanKind::Operation);
    assert!(ops.map(|span| span.address()).eq(main.walk().map(|op| op.address())));
    for op in main.walk() {
        assert_eq!(texts(&text, SpanKind::Operation, op.address()), [op.to_string()]);
    }
    let [sum, carry] = main.walk().nth(1).unwrap().results()?[..] else { panic!() };
    assert_eq!(texts(&text, SpanKind::ValueDefinition, carry.address()), ["%0:2"]);
    assert_eq!(texts(&text, SpanKind::ValueUse, sum.address()), ["%0#0"; 2]);
    let (next, x) = (blocks[1].address(), blocks[1].arguments()?[0]);
    assert_eq!(texts(&text, SpanKind::ValueDefinition, x.address()), ["%1"]);
    assert_eq!(texts(&text, SpanKind::BlockDefinition, next), ["^bb1"]);
    assert_eq!(texts(&text, SpanKind::BlockUse, next), ["^bb1"; 2]);
    assert_eq!(texts(&text, SpanKind::Block, next), [format!("{}\n", blocks[1])]);
    assert!(texts(&text, SpanKind::Mark, 0).is_empty());
    Ok(())
}

fn views(stop: &Stop) -> Result<()> {
    let ops: Vec<_> = stop.symbol("@main")?.walk().collect();
    let position = ops[1].location().position().unwrap();
    assert_eq!((&*position.file, position.line, position.column), ("model.py", 3, 5));
    assert_eq!(ops[3].attribute("n")?.unwrap().value()?, AttributeValue::Integer(-7));
    assert_eq!(ops[3].operands()?[1].defining_op()?, Some(ops[1]));
    assert_eq!(ops[2].successors()?, [ops[3].block().unwrap(); 2]);
    assert_eq!(stop.object_at(ops[3].address()).and_then(|it| it.as_operation()), Some(ops[3]));
    assert_eq!(stop.summary(ops[3], 8), ("%2 = \"ar<<...>>".into(), Fidelity::Shortened));
    // A cut is marked wherever it falls, though a draft is longer than its text.
    let whole = stop.summary(ops[3], usize::MAX).0;
    for (text, _) in (0..whole.len() + 50).map(|limit| stop.summary(ops[3], limit)) {
        let start = text.strip_suffix("<<...>>");
        assert!(text == whole || start.is_some_and(|start| whole.starts_with(start)), "{text}");
    }
    assert_eq!(stop.check(&ops[..1], PrintOptions::new())?.faults().len(), 0);
    assert_eq!(stop.crash()?.signal(), Some("SIGABRT"));
    Ok(())
}

fn main() -> Result<()> {
    let core = std::env::args_os().nth(1).unwrap();
    let finished = Arc::new(Mutex::new(Vec::new()));
    let tasks = finished.clone();
    let options = OpenOptions::new().on_progress(move |progress| {
        tasks.lock().unwrap().extend(progress.is_finished.then(|| progress.task.to_owned()));
    });
    let process = Process::open(&core, &options)?;
    let stop = process.stop()?;
    std::thread::scope(|scope| scope.spawn(|| spans(stop)).join().unwrap())?;
    views(stop)?;
    let searches = finished.lock().unwrap().iter().filter(|it| *it == "searching the heap").count();
    assert_eq!(searches, 1);

    assert_eq!(stop.roots(Roots::Nth(9)).unwrap_err().kind(), ErrorKind::NotFound);
    let full = stop.print(stop.find("@main")?, PrintOptions::new(), &mut [0; 4][..]).unwrap_err();
    assert_eq!(full.into_io()?.kind(), std::io::ErrorKind::WriteZero);
    let error = Process::open(&core, &OpenOptions::new().sysroot("/no/such")).unwrap_err();
    assert!(error.to_string().starts_with("`OpenOptions::sysroot` /no/such is not"), "{error}");

    let process = Process::open(&core, &OpenOptions::new().exec(false))?;
    let text = process.stop()?.text(process.stop()?.symbol("main")?, PrintOptions::new())?;
    let marks = texts(&text, SpanKind::Mark, 0);
    assert!(marks.iter().any(|mark| mark.contains("IntegerOverflowFlags")), "{marks:?}");
    assert!(marks.iter().all(|mark| mark.starts_with("<<") && mark.ends_with(">>")), "{marks:?}");
    assert_eq!(text.fidelity(), Fidelity::Marked);
    Ok(())
}
