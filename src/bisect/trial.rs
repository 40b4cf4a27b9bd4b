//! Runs the test once.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::caches::NoCaches;
use super::census::{Census, Planned};
use super::evidence::{Collector, Wanted};
use super::gate::Gate;
use super::plan::{Order, Plan};
use super::search::Stopped;
use super::skip::Skip;
use super::trouble::{TroubleWatch, Troubles};
use crate::control::Remote;
use crate::escape::printable;
use crate::events::{Event, Follower, Listener, SymbolCache, Wants, follow};
use crate::print;
use crate::save::Scratch;

/// As for `git bisect run`.
const CANNOT_TELL: i32 = 125;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Right,
    Wrong,
    /// With the reason.
    Unknown(String),
}

pub struct Trial {
    pub answer: Answer,
    pub census: Census,
}

/// What a trial is to do.
#[derive(Clone, Copy)]
pub enum Setup<'a> {
    /// Nothing is withheld, and what fails is taken to be usual.
    Survey,
    Planned {
        plan: &'a Plan,
        order: &'a Order,
        wanted: Option<&'a Wanted>,
    },
    /// As `--skip` with this name would.
    Skipping(&'a str),
    /// Nothing is withheld.
    Plain,
}

/// What the search needs of the world.
pub trait Lab {
    /// `purpose` and `left` are for the user.
    fn run(&mut self, setup: Setup, purpose: &str, left: usize) -> Result<Trial, Stopped>;

    /// Lets trials run again after an interruption.
    fn resume(&mut self);
}

/// What the user is told after each trial.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrialNews<'a> {
    /// From 1.
    pub number: usize,
    /// What it was for.
    pub purpose: &'a str,
    /// `right`, `wrong`, or `cannot tell` and why.
    pub answer: &'a str,
    /// Roughly how many trials are left.
    pub left: usize,
}

pub struct TestRunner<'a> {
    test: &'a Command,
    symbols: Arc<SymbolCache>,
    print: print::Options,
    stop: &'a AtomicBool,
    tell: &'a dyn Fn(TrialNews),
    limit: Option<Duration>,
    caches: NoCaches,
    /// For the test's output.
    scratch: Scratch,
    usual: Option<Troubles>,
    /// Whether the test runs out of time with nothing withheld, which is then the fault.
    hangs: bool,
    pub(super) trials: usize,
    /// What could not be seen, a clause each.
    pub(super) gaps: BTreeSet<String>,
}

impl<'a> TestRunner<'a> {
    /// Without a `limit`, the first run sets one.
    pub fn new(
        test: &'a Command,
        symbols: Arc<SymbolCache>,
        print: print::Options,
        limit: Option<Duration>,
        stop: &'a AtomicBool,
        tell: &'a dyn Fn(TrialNews),
    ) -> io::Result<Self> {
        let (caches, scratch) = (NoCaches::new()?, Scratch::new()?);
        let (usual, hangs, trials, gaps) = Default::default();
        Ok(Self {
            test,
            symbols,
            print,
            stop,
            tell,
            limit,
            caches,
            scratch,
            usual,
            hangs,
            trials,
            gaps,
        })
    }

    pub(super) fn words(&self) -> Vec<String> {
        let words = std::iter::once(self.test.get_program()).chain(self.test.get_args());
        words.map(|word| printable(word.as_encoded_bytes())).collect()
    }

    pub(super) fn has_seen_mlir(&self) -> bool {
        self.usual.as_ref().is_some_and(|it| it.has_mlir)
    }

    /// What the test wrote last in the last trial.
    pub(super) fn last_line(&self) -> io::Result<Option<String>> {
        const BYTES: u64 = 1024;
        let (mut file, mut bytes) = (File::open(self.scratch.path().join("output"))?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
        file.read_to_end(&mut bytes)?;
        let line = bytes.trim_ascii().rsplit(|&byte| byte == b'\n').next();
        Ok(line.filter(|line| !line.is_empty()).map(printable))
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.test.get_program());
        command.args(self.test.get_args());
        for (name, value) in self.test.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = self.test.get_current_dir() {
            command.current_dir(folder);
        }
        self.caches.apply(&mut command);
        let output = File::create(self.scratch.path().join("output"))?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        Ok(command)
    }

    /// Gives the test's status, unless its time has run out.
    fn follow(
        &mut self,
        gate: Option<&mut dyn Listener>,
        is_usual: bool,
    ) -> Result<(Option<ExitStatus>, Troubles), Stopped> {
        let deadline = self.limit.and_then(|limit| Instant::now().checked_add(limit));
        let mut clock =
            Clock { deadline, stop: self.stop, status: None, is_late: false, gaps: Vec::new() };
        let mut troubles = TroubleWatch::new(self.usual.as_ref().filter(|_| !is_usual));
        let mut listeners: Vec<&mut dyn Listener> = vec![&mut troubles, &mut clock];
        listeners.extend(gate.map(|it| it as &mut dyn Listener));
        follow(self.command()?, Remote::default(), self.symbols.clone(), &mut listeners)?;
        if self.stop.load(Ordering::SeqCst) {
            return Err(Stopped::Interrupted);
        }
        // What crashes for lack of a step has gaps of its own.
        self.gaps.extend(clock.gaps.into_iter().filter(|_| is_usual));
        Ok((clock.status.filter(|_| !clock.is_late), troubles.found))
    }

    fn judge(&self, status: Option<ExitStatus>, troubles: &Troubles) -> Answer {
        let Some(status) = status else {
            return if self.hangs { Answer::Wrong } else { Answer::Unknown("time ran out".into()) };
        };
        match self.usual.as_ref().and_then(|usual| troubles.new_since(usual, status.success())) {
            Some(trouble) => Answer::Unknown(trouble),
            None if status.success() => Answer::Right,
            None if status.code() == Some(CANNOT_TELL) => {
                Answer::Unknown("the test says so".into())
            }
            None => Answer::Wrong,
        }
    }
}

impl Lab for TestRunner<'_> {
    fn run(&mut self, setup: Setup, purpose: &str, left: usize) -> Result<Trial, Stopped> {
        const SLOWER: u32 = 5;
        const SPARE: Duration = Duration::from_secs(5);
        let (began, exec) = (Instant::now(), self.print.exec);
        let (all, no_order) = Default::default();
        let (plan, order, wanted) = match setup {
            Setup::Planned { plan, order, wanted } => (plan, order, wanted),
            _ => (&all, &no_order, None),
        };
        let collector = wanted.map(|wanted| Collector::new(wanted, self.print));
        let mut gate = Gate::new(Planned::new(plan, order, collector), exec);
        let (status, troubles) = match setup {
            Setup::Plain => self.follow(None, false),
            Setup::Skipping(name) => {
                self.follow(Some(&mut Gate::new(Skip::new(&[name.into()]), exec)), false)
            }
            _ => self.follow(Some(&mut gate), matches!(setup, Setup::Survey)),
        }?;
        if matches!(setup, Setup::Survey) {
            self.hangs |= status.is_none() && self.usual.is_none();
            self.limit.get_or_insert(began.elapsed() * SLOWER + SPARE);
            self.usual.get_or_insert_with(|| troubles.clone()).add(&troubles);
        }
        let answer = self.judge(status, &troubles);
        self.trials += 1;
        let text = match &answer {
            Answer::Right => "right".into(),
            Answer::Wrong => "wrong".into(),
            Answer::Unknown(why) => format!("cannot tell: {why}"),
        };
        (self.tell)(TrialNews { number: self.trials, purpose, answer: &text, left });
        Ok(Trial { answer, census: gate.policy.finish() })
    }

    fn resume(&mut self) {
        self.stop.store(false, Ordering::SeqCst);
    }
}

/// Ends a trial whose time is up, or that is no longer wanted.
struct Clock<'a> {
    deadline: Option<Instant>,
    stop: &'a AtomicBool,
    status: Option<ExitStatus>,
    is_late: bool,
    gaps: Vec<String>,
}

impl Listener for Clock<'_> {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        const TICK: Duration = Duration::from_millis(500);
        match *event {
            Event::Interrupted if !self.stop.load(Ordering::SeqCst) => {
                follower.tracees.deliver_interrupt()
            }
            Event::Started | Event::Alarm | Event::Interrupted => {
                self.is_late = self.deadline.is_some_and(|at| at <= Instant::now());
                if self.is_late || self.stop.load(Ordering::SeqCst) {
                    follower.tracees.signal_all(libc::SIGKILL);
                }
                let next = self
                    .deadline
                    .filter(|_| !self.is_late)
                    .into_iter()
                    .chain([Instant::now() + TICK]);
                follower.tracees.set_alarm(next.min())?;
            }
            Event::Finished(status) => {
                self.status = Some(status);
                self.gaps = follower.gaps().iter().map(|it| it.1.to_string()).collect();
            }
            _ => {}
        }
        Ok(())
    }
}
