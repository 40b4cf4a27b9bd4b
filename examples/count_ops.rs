//! Prints how many ops of each name a core holds: `cargo run --release --example count_ops -- CORE`

use std::collections::BTreeMap;
use std::error::Error;

use irdump::{OpenOptions, Process, Roots};

fn main() -> Result<(), Box<dyn Error>> {
    let core = std::env::args_os().nth(1).ok_or("usage: count_ops CORE")?;
    let options = OpenOptions::from_env().on_warning(|warning| eprintln!("warning: {warning}"));
    let process = Process::open(core, &options)?;

    let mut counts = BTreeMap::<String, usize>::new();
    for root in process.stop()?.roots(Roots::Main)? {
        for op in root.walk() {
            *counts.entry(op.name()).or_default() += 1;
        }
    }
    for (name, count) in counts {
        println!("{count} {name}");
    }
    Ok(())
}
