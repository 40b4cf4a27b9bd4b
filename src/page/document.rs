//! The HTML around the data, and the packing of each part.

use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use sha2::{Digest, Sha256};

macro_rules! joined {
    ($($file:literal),*) => { concat!($(include_str!(concat!("page/", $file))),*) };
}

const BODY: &str = joined!("body.html");
const STYLE: &str = joined!("theme.css", "layout.css", "steps.css", "panels.css", "code.css");
/// One module, so the files share their names. Each uses only those before it.
const SCRIPT: &str = joined!(
    "dom.js",
    "syntax.js",
    "aliases.js",
    "parts.js",
    "list.js",
    "scopes.js",
    "rows.js",
    "search.js",
    "inspector.js",
    "code.js",
    "steps.js",
    "plot.js",
    "patterns.js",
    "route.js",
    "rewrites.js",
    "lineage.js",
    "profile.js",
    "report.js",
    "keys.js",
    "app.js",
    "main.js"
);

/// The number of a part, from 0.
#[derive(Clone, Copy, Serialize)]
pub struct Part(usize);

/// A page that is being written. Each part is packed as it is written.
pub struct Document<W: Write> {
    out: BufWriter<W>,
    parts: usize,
}

impl<W: Write> Document<W> {
    pub fn begin(out: W) -> io::Result<Self> {
        let [script, style] = [SCRIPT, STYLE].map(|text| STANDARD.encode(Sha256::digest(text)));
        let mut out = BufWriter::new(out);
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>irdump</title>
<link rel="icon" href="data:,">
<style>{STYLE}</style>
<script type="module">{SCRIPT}</script>
<body aria-busy="true">
{BODY}"#
        )?;
        Ok(Self { out, parts: 0 })
    }

    pub fn text(&mut self, text: &[u8]) -> io::Result<Part> {
        self.part("part", |out| out.write_all(text))
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<Part> {
        self.part("part", |out| Ok(serde_json::to_writer(out, value)?))
    }

    pub fn end(mut self, index: &impl Serialize) -> io::Result<()> {
        self.part("index", |out| Ok(serde_json::to_writer(out, index)?))?;
        self.out.flush()
    }

    fn part(
        &mut self,
        class: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Part> {
        write!(self.out, r#"<script type="text/plain" class="{class}">"#)?;
        let packer =
            GzEncoder::new(EncoderWriter::new(&mut self.out, &STANDARD), Compression::new(4));
        let mut content = BufWriter::with_capacity(64 << 10, packer);
        write(&mut content)?;
        writeln!(content.into_inner()?.finish()?.finish()?, "</script>")?;
        self.parts += 1;
        Ok(Part(self.parts - 1))
    }
}
