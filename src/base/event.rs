//! Progress as events. The library never prints.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::secret::hide_queries;

/// Something that a front end may want to show.
#[derive(Debug)]
pub enum Event {
    /// A task began. `bytes` is its size, where that is known.
    Started { task: u64, label: String, bytes: Option<u64> },
    /// A task began, and until it ends, every other task is a step of it. It is advanced as each step ends.
    StartedOverall { task: u64, label: String, bytes: u64 },
    /// A task got through `bytes` more.
    Advanced { task: u64, bytes: u64 },
    /// A task ended, well or badly.
    Finished { task: u64 },
    /// The job goes on, but the user should know.
    Warning(String),
    /// Only of interest when looking closely.
    Detail(String),
}

/// Hands events to the front end, from any thread.
#[derive(Clone)]
pub(crate) struct Reporter(Arc<dyn Fn(Event) + Send + Sync>);

impl Reporter {
    pub fn new(observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observer))
    }

    pub fn warn(&self, message: impl Display) {
        (self.0)(Event::Warning(hide_queries(message)));
    }

    pub fn detail(&self, message: impl Display) {
        (self.0)(Event::Detail(hide_queries(message)));
    }

    /// Starts a task, which ends when the value is dropped.
    pub fn task(&self, label: impl Display, bytes: Option<u64>) -> Task {
        let task = self.new_task();
        (self.0)(Event::Started { task: task.id, label: hide_queries(label), bytes });
        task
    }

    /// Starts a task that stands for all the tasks that begin during it.
    pub fn overall(&self, label: impl Display, bytes: u64) -> Task {
        let task = self.new_task();
        (self.0)(Event::StartedOverall { task: task.id, label: hide_queries(label), bytes });
        task
    }

    fn new_task(&self) -> Task {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Task { id: NEXT.fetch_add(1, Ordering::Relaxed), reporter: self.clone() }
    }
}

pub(crate) struct Task {
    id: u64,
    reporter: Reporter,
}

impl Task {
    pub fn advance(&self, bytes: u64) {
        (self.reporter.0)(Event::Advanced { task: self.id, bytes });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        (self.reporter.0)(Event::Finished { task: self.id });
    }
}
