//! Shows events: as bars on a terminal, and as plain lines anywhere else.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar};
use rke2_build::Event;

use super::timings::{self, Timing};
use super::{DOUBTFUL, Github, bars, size};
use crate::cli::Global;

/// How often a plain log says that a long transfer is still moving.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub struct Progress {
    quiet: bool,
    verbose: bool,
    bars: Option<MultiProgress>,
    github: Github,
    began: Instant,
    tasks: Mutex<Tasks>,
}

#[derive(Default)]
struct Tasks {
    running: BTreeMap<u64, Running>,
    /// The task that all later ones are steps of.
    overall: Option<u64>,
    finished: Vec<Timing>,
}

struct Running {
    label: String,
    /// It is hidden for a step, and where there is no terminal.
    bar: ProgressBar,
    bytes_done: u64,
    is_step: bool,
    began: Instant,
    last_line: Instant,
}

impl Running {
    fn new(label: String, bar: Option<ProgressBar>, is_step: bool) -> Self {
        let bar = bar.unwrap_or_else(ProgressBar::hidden);
        Self { label, bar, bytes_done: 0, is_step, began: Instant::now(), last_line: Instant::now() }
    }
}

impl Progress {
    pub fn new(options: &Global, github: Github) -> Self {
        let is_dumb = std::env::var_os("TERM").is_none_or(|terminal| terminal == "dumb");
        let is_watched = std::io::stderr().is_terminal() && !is_dumb && std::env::var_os("CI").is_none();
        let bars = (is_watched && !options.quiet).then(MultiProgress::new);
        Self {
            quiet: options.quiet,
            verbose: options.verbose,
            bars,
            github,
            began: Instant::now(),
            tasks: Mutex::default(),
        }
    }

    pub fn show(&self, event: Event) {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Started { task, label, bytes } => {
                let is_step = tasks.overall.is_some();
                if !is_step || self.verbose {
                    self.plain_line(&label);
                }
                let bar = self.bars.as_ref().filter(|_| !is_step).map(|all| bars::task(all, &label, bytes));
                tasks.running.insert(task, Running::new(label, bar, is_step));
                self.update_overall(&mut tasks);
            }
            Event::StartedOverall { task, label, bytes } => {
                self.plain_line(&label);
                let bar = self.bars.as_ref().map(|all| bars::overall(all, &label, bytes));
                let running = Running::new(label, bar, false);
                running.bar.set_length(bytes);
                tasks.running.insert(task, running);
                tasks.overall = Some(task);
            }
            Event::Advanced { task, bytes } => {
                let Some(task) = tasks.running.get_mut(&task) else { return };
                task.bytes_done = task.bytes_done.saturating_add(bytes);
                if !task.is_step {
                    self.move_to(task, task.bytes_done);
                }
                self.update_overall(&mut tasks);
            }
            Event::Finished { task } => {
                let Some(Running { label, bar, began, .. }) = tasks.running.remove(&task) else { return };
                bar.finish_and_clear();
                tasks.overall.take_if(|overall| *overall == task);
                tasks.finished.push(Timing { label, start: began - self.began, took: began.elapsed() });
            }
            Event::Warning(text) => {
                self.log(&format!("{DOUBTFUL}warning:{DOUBTFUL:#} {text}"));
                self.github.annotate("warning", &text);
            }
            Event::Detail(text) if self.verbose => self.log(&text),
            _ => {}
        }
    }

    /// Writes to stderr, above any bars. A closed stderr is no reason to stop a build.
    pub fn log(&self, text: &str) {
        let text = self.github.defuse(text.trim_end_matches('\n')) + "\n";
        let write = || drop(anstream::stderr().write_all(text.as_bytes()));
        self.bars.as_ref().map_or_else(write, |bars| bars.suspend(write));
    }

    pub fn timings(&self) -> String {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        timings::render(&mut tasks.finished, self.began.elapsed())
    }

    fn plain_line(&self, text: &str) {
        if self.bars.is_none() && !self.quiet {
            self.log(&format!("[{:5.1}s] {text}", self.began.elapsed().as_secs_f32()));
        }
    }

    /// The overall bar counts what its running steps have done too, and names the oldest of them.
    fn update_overall(&self, tasks: &mut Tasks) {
        let mut steps = tasks.running.values().filter(|task| task.is_step);
        let under_way: u64 = steps.clone().map(|step| step.bytes_done).sum();
        let oldest = steps.next().map(|step| step.label.clone());
        let Some(overall) = tasks.overall.and_then(|task| tasks.running.get_mut(&task)) else { return };
        if let Some(label) = oldest {
            bars::show_step(&overall.bar, &label);
        }
        self.move_to(overall, overall.bytes_done.saturating_add(under_way));
    }

    /// A bar never moves back, though a step may start over.
    fn move_to(&self, task: &mut Running, bytes: u64) {
        task.bar.set_position(bytes.max(task.bar.position()).min(task.bar.length().unwrap_or(u64::MAX)));
        if task.last_line.elapsed() > HEARTBEAT {
            task.last_line = Instant::now();
            let total = task.bar.length().map_or("so far".into(), |total| format!("of {}", size(total)));
            self.plain_line(&format!("{}: {} {total}", task.label, size(task.bar.position())));
        }
    }
}
