//! Running a job over many items at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread::{self, ScopedJoinHandle};

use crate::Result;

/// Transfers wait on the network, so their number does not follow the cores.
pub(crate) const TRANSFERS: usize = 6;

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Applies `job` to each item on up to `workers` threads. Results keep the items' order.
pub(crate) fn map<'a, T: Sync, R: Send>(workers: usize, items: &'a [T], job: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || {
        let claim = || {
            let index = next.fetch_add(1, Ordering::Relaxed);
            items.get(index).map(|item| (index, job(item)))
        };
        std::iter::from_fn(claim).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..workers.min(items.len())).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        results.extend(others.into_iter().flat_map(finish));
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map`], but starts no more jobs once one has failed.
pub(crate) fn try_map<'a, T: Sync, R: Send>(
    workers: usize,
    items: &'a [T],
    job: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let failed = AtomicBool::new(false);
    let attempt = |item| {
        (!failed.load(Ordering::Relaxed)).then(|| job(item).inspect_err(|_| failed.store(true, Ordering::Relaxed)))
    };
    map(workers, items, attempt).into_iter().flatten().collect()
}

/// Hands each result to `consume` in the items' order, while `workers` threads get the next ones ready.
pub(crate) fn try_for_each_ahead<T: Sync, R: Send>(
    workers: usize,
    items: &[T],
    job: impl Fn(&T) -> Result<R> + Sync,
    mut consume: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let mut lanes = Vec::new();
        for first in 0..workers.min(items.len()) {
            let (sender, receiver) = sync_channel(1);
            let results = items[first..].iter().step_by(workers).map(&job);
            scope.spawn(move || results.map(|result| sender.send(result)).all(|sent| sent.is_ok()));
            lanes.push(receiver);
        }
        // The first lane that has nothing more is the one after the last item's.
        lanes.iter().cycle().map_while(|lane| lane.recv().ok()).try_for_each(|result| consume(result?))
    })
}

/// Runs two jobs side by side.
pub(crate) fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (finish(first), second)
    })
}

fn finish<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_that_are_made_ahead_arrive_in_order() {
        for (workers, count) in [(1, 5), (2, 0), (2, 7), (3, 9), (4, 2)] {
            let items = Vec::from_iter(0..count);
            let mut seen = Vec::new();
            let consume = |item| {
                seen.push(item);
                Ok(())
            };
            try_for_each_ahead(workers, &items, |item| Ok(*item), consume).unwrap();
            assert_eq!(seen, items);
        }
    }

    #[test]
    fn a_failure_on_either_side_ends_the_work_ahead() {
        let items = Vec::from_iter(0..1000);
        for (bad_job, bad_result) in [(5, -1), (-1, 5)] {
            let started = AtomicUsize::new(0);
            let job = |item: &i32| {
                started.fetch_add(1, Ordering::Relaxed);
                if *item == bad_job { Err(Error::new("broken")) } else { Ok(*item) }
            };
            let consume = |item| if item == bad_result { Err(Error::new("broken")) } else { Ok(()) };
            assert_eq!(try_for_each_ahead(2, &items, job, consume).unwrap_err().to_string(), "broken");
            assert!(started.into_inner() <= 10);
        }
    }
}
