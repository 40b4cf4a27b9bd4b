//! The log of what irdump finds and gives up, for a bug report. It goes to standard error.

use std::io::Write;
use std::time::Instant;

use crate::api::output::printable;

/// Starts it at the level of `IRDUMP_LOG`, or at that of so many `-v`. Once it runs, it stays as it is.
pub fn start(verbosity: u8) {
    let filter = match verbosity {
        0 => std::env::var("IRDUMP_LOG").unwrap_or_default(),
        1 => "info".into(),
        2 => "debug".into(),
        _ => "trace".into(),
    };
    if filter.is_empty() {
        return;
    }
    let began = Instant::now();
    let mut logger = env_logger::Builder::new();
    logger.parse_filters(&filter).format(move |out, record| {
        let (seconds, level) = (began.elapsed().as_secs_f64(), record.level());
        let text = printable(record.args().to_string());
        writeln!(out, "[{seconds:7.3} {level:5} {}] {text}", record.target())
    });
    if logger.try_init().is_ok() {
        log::info!("irdump {}", env!("CARGO_PKG_VERSION"));
    }
}
