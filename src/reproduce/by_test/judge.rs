//! Decides whether a candidate is kept: it must verify, and the test must twice exit as wanted.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::form::Form;
use super::test::Test;
use super::tool::Tool;
use super::{ReduceError, Workshop};
use crate::reproduce::ReproducerFile;
use crate::save::{PRIVATE, save};

pub struct Judge<'a> {
    pub test: Test<'a>,
    tool: &'a Tool,
    shop: &'a Workshop<'a>,
    original: &'a [u8],
    out: &'a Path,
    /// The first of [`Form::ALL`] that serves for the best so far.
    form: usize,
    best: Vec<u8>,
    /// By the hash of each text. Candidates that differ may print alike.
    verdicts: FxHashMap<u64, bool>,
    /// How often the test did not repeat its verdict.
    pub slips: usize,
}

impl<'a> Judge<'a> {
    pub fn new(
        test: Test<'a>,
        tool: &'a Tool,
        shop: &'a Workshop<'a>,
        original: &'a [u8],
        out: &'a Path,
    ) -> Self {
        let (best, verdicts) = Default::default();
        Self { test, tool, shop, original, out, form: 0, best, verdicts, slips: 0 }
    }

    /// Keeps `file` in the most readable form that will do, if any will.
    pub fn choose_form(&mut self, file: &ReproducerFile) -> Result<bool, ReduceError> {
        for form in 0..Form::ALL.len() {
            if self.keeps_as(file, form)? {
                self.form = form;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn keeps(&mut self, file: &ReproducerFile) -> Result<bool, ReduceError> {
        self.keeps_as(file, self.form)
    }

    pub fn is_generic(&self) -> bool {
        Form::ALL[self.form].is_generic
    }

    fn keeps_as(&mut self, file: &ReproducerFile, form: usize) -> Result<bool, ReduceError> {
        let (form, path) = (Form::ALL[form], self.shop.write_ir(file)?);
        let text = match self.tool.print(&path, &form.flags(), self.shop)? {
            Ok(printed) => form.finish(&printed, self.original),
            Err(why) => {
                log::debug!("a candidate does not verify: {why}");
                return Ok(false);
            }
        };
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let is_kept = match self.verdicts.get(&hasher.finish()) {
            Some(&known) => known,
            None => self.passes(&text, &path)?,
        };
        self.verdicts.insert(hasher.finish(), is_kept);
        if is_kept && text != self.best {
            self.best = text;
            // However irdump ends, the best so far is there. A pipe can only be written once.
            if !self.is_stream() {
                self.save()?;
            }
        }
        Ok(is_kept)
    }

    fn passes(&mut self, text: &[u8], spare: &Path) -> Result<bool, ReduceError> {
        if self.test.run(text)? != self.test.wanted {
            return Ok(false);
        }
        // A dialect's printer may write what its parser rejects, and the test then fails for that.
        std::fs::write(spare, text)?;
        if self.tool.print(spare, &[], self.shop)?.is_err() {
            return Ok(false);
        }
        let agrees = self.test.run(text)? == self.test.wanted;
        self.slips += usize::from(!agrees);
        Ok(agrees)
    }

    pub fn is_stream(&self) -> bool {
        self.out.metadata().is_ok_and(|it| !it.is_file())
    }

    pub fn save(&self) -> Result<(), ReduceError> {
        save(self.out, PRIVATE, |mut file| std::io::Write::write_all(&mut file, &self.best))
            .map_err(|cause| ReduceError::unwritable(self.out, cause))
    }
}
