use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::records::{Record, StepRecord};
use super::*;
use crate::print::Fidelity;

fn ir(text: &str, step: Option<usize>) -> Ir {
    let input = Origin {
        step: None,
        pass: None,
        pattern: None,
        certain: true,
        clone_of: None,
        modified: None,
    };
    let clone_of = Some((7, Arc::new(input.clone())));
    let origin = Origin { step, pattern: Some("P".into()), clone_of, ..input };
    let (name, location) = ("a.b".into(), "loc(unknown)".into());
    let op = Op { id: 9, name, location, depth: 0, lines: 0..1, origin };
    Ir::new(text.into(), vec![op], Fidelity::Exact)
}

fn step(id: u64, parent: Option<u64>) -> Record {
    Record::Step(
        StepRecord {
            id,
            key: None,
            parent,
            depth: 0,
            pipeline: 1,
            process: 1,
            thread: 1,
            pass: Pass { argument: "p\x1b".into(), ..Pass::default() },
            anchor: Anchor::default(),
            start_us: 0,
            duration_us: 0,
            own_us: None,
            verifier_us: None,
            outcome: Outcome::Succeeded,
            let_go: false,
            changed: true,
            rewrites: 0,
            before: None,
            after: Some(Version { id, ops: 1 }),
        }
        .into(),
    )
}

/// A trace with a step for each text. Their ids fall, and each is the parent of the one before.
fn file(texts: &[String]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file, Recording::default()).unwrap();
    for (text, id) in texts.iter().zip((1..=100).rev()) {
        writer.ir(id, &ir(text, Some(id as usize)), &[]).unwrap();
        writer.record(step(id, Some(id - 1))).unwrap();
    }
    writer.record(Record::End(Ending { status: 3, report: None, report_json: None })).unwrap();
    file
}

fn open(file: &[u8]) -> std::result::Result<Trace, Problem> {
    Trace::of(Path::new("t"), file.to_vec())
}

fn texts(trace: &Trace) -> Vec<String> {
    trace.steps().iter().map(|step| trace.ir(step.after.unwrap()).unwrap().text).collect()
}

fn three() -> Vec<String> {
    ["one\n", "two\n", "three\n"].map(String::from).into()
}

fn with_lines(lines: &str) -> Vec<u8> {
    [file(&[]), zstd::encode_all(lines.as_bytes(), 1).unwrap()].concat()
}

#[test]
fn steps_are_numbered_as_they_end_and_origins_follow() {
    let trace = open(&file(&three())).unwrap();
    assert_eq!(texts(&trace), three());
    let parents: Vec<_> = trace.steps().iter().map(|step| step.parent).collect();
    assert_eq!(parents, [Some(2), Some(3), None]);
    let last = trace.ir(trace.last().unwrap()).unwrap();
    assert_eq!(last.ops[0].origin, ir("", Some(3)).ops[0].origin);
    assert!(trace.warnings().is_empty());
    assert_eq!(trace.ending().unwrap().status, 3);
}

#[test]
fn a_large_constant_is_stored_once() {
    let digits: String =
        (0..40_000u64).map(|n| format!("{:02X}", n.pow(3) % 65521 % 256)).collect();
    let both = ["a", "b"].map(|op| format!("{op} \"\\\"\" dense<\"0x{digits}\">\n"));
    let file = file(&both);
    assert!(zstd::decode_all(&file[..]).unwrap().len() < digits.len() * 11 / 10);
    let trace = open(&file).unwrap();
    assert_eq!(texts(&trace), both);
    let shortened = trace.ir_shortened(trace.last().unwrap()).unwrap().text;
    assert_eq!(shortened, "b \"\\\"\" dense<\"<<constant 1, 78.13 KiB>>\">\n");
}

#[test]
fn cut_anywhere_it_opens_up_to_its_last_whole_step() {
    let (file, mut counts) = (file(&three()), Vec::new());
    for len in 0..file.len() {
        match open(&file[..len]) {
            Ok(trace) => {
                assert!(three().starts_with(&texts(&trace)));
                assert!(trace.warnings()[0].contains("cut off"));
                counts.push(trace.steps().len());
            }
            Err(problem) => assert!(matches!(problem, Problem::Empty) && counts.is_empty()),
        }
    }
    counts.dedup();
    assert_eq!(counts, [0, 1, 2, 3]);
}

#[test]
fn a_changed_byte_never_passes_unnoticed() {
    let file = file(&three());
    for at in 0..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 4;
        if let Ok(trace) = open(&damaged) {
            assert!(texts(&trace) == three() || !trace.warnings().is_empty(), "byte {at}");
        }
    }
}

#[test]
fn a_newer_version_is_refused_and_an_unknown_record_is_not() {
    let newer = zstd::encode_all(&b"{\"irdump_trace\":2,\"command\":0}\n"[..], 1).unwrap();
    assert!(matches!(open(&newer), Err(Problem::Newer(2))));
    assert!(open(&with_lines("{\"later\":[1]}\n")).is_ok());
    assert!(matches!(open(&with_lines("{\"step\":1}\n")), Err(Problem::Damaged { .. })));
    assert!(matches!(open(b"module {}"), Err(Problem::NotATrace)));
}

#[test]
fn text_cannot_reach_the_terminal() {
    let trace = open(&file(&["a\x1b[2J\tb\r\n".into()])).unwrap();
    assert_eq!(texts(&trace), ["a\\1B[2J\tb\\0D\n"]);
    assert_eq!(trace.steps()[0].pass.argument, "p\\1B");
}

#[test]
fn a_small_file_cannot_expand_without_end() {
    let mut bomb = zstd::Encoder::new(file(&[]), 1).unwrap();
    bomb.write_all(b"{\"ir\":1,").unwrap();
    (0..257).for_each(|_| bomb.write_all(&vec![b' '; 1 << 20]).unwrap());
    assert!(matches!(open(&bomb.finish().unwrap()), Err(Problem::TooLarge(_))));
}
