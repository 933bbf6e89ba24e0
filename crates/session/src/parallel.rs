//! Spreads work on many logs over the cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Fewer logs than this are not worth a thread each.
const LOGS_A_THREAD: usize = 2;
const MAX_THREADS: usize = 8;

/// The first `limit` results in the order of `items`. Items past those that give them are not visited.
pub(crate) fn flat_map<T: Sync, R: Send, I: IntoIterator<Item = R>>(
    items: &[T],
    limit: usize,
    work: impl Fn(&T) -> I + Sync,
) -> Vec<R> {
    let (next, count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let worker = || {
        let mut results = Vec::new();
        while count.load(Relaxed) < limit {
            let (index, before) = (next.fetch_add(1, Relaxed), results.len());
            let Some(item) = items.get(index) else { break };
            results.extend(work(item).into_iter().map(|result| (index, result)));
            count.fetch_add(results.len() - before, Relaxed);
        }
        results
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = thread::scope(|scope| {
        let threads = cores.min(MAX_THREADS).min(items.len() / LOGS_A_THREAD);
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(worker)).collect();
        let mut results = worker();
        results.extend(others.into_iter().flat_map(|other| other.join().expect("a worker panicked")));
        results
    });
    results.sort_by_cached_key(|(index, _)| *index);
    results.into_iter().take(limit).map(|(_, result)| result).collect()
}
