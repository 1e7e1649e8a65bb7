//! Does one computation for many entries, on several threads if there are enough entries.

use std::sync::Mutex;
use std::thread;

/// Entries that a thread takes at a time. Small chunks let the others take over from a slow thread.
const CHUNK: usize = 2048;
/// A further thread is started for each this many entries; for fewer, starting it costs too much.
const ENTRIES_PER_THREAD: usize = 16_384;

/// Sets `results[i] = answer(i)`. Where that fails the result is left alone, and the failure is
/// returned with its index, in order.
///
/// Threads live only for the call, because a pool's threads would not exist in a child after `fork`.
pub fn fill<T: Send, E: Send>(
    results: &mut [T],
    threaded: bool,
    answer: impl Fn(usize) -> Result<T, E> + Sync,
) -> Vec<(usize, E)> {
    let wanted = if threaded { results.len() / ENTRIES_PER_THREAD } else { 1 };
    let chunks = Mutex::new(results.chunks_mut(CHUNK).enumerate());
    let failures = Mutex::new(Vec::new());
    let work = || {
        let mut failed = Vec::new();
        while let Some((number, chunk)) = chunks.lock().ok().and_then(|mut chunks| chunks.next()) {
            for (index, result) in (number * CHUNK..).zip(chunk) {
                match answer(index) {
                    Ok(value) => *result = value,
                    Err(error) => failed.push((index, error)),
                }
            }
        }
        failures.lock().expect("no thread panics while it holds the list").append(&mut failed);
    };
    if wanted > 1 {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            for _ in 1..wanted.min(cores) {
                // If the system refuses a thread, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    } else {
        work();
    }
    let mut failures = failures.into_inner().expect("no thread panics while it holds the list");
    failures.sort_unstable_by_key(|&(index, _)| index);
    failures
}

/// Sorts `(instant, index)` pairs, which come ordered by index, into a column of each.
pub fn in_time_order(mut firings: Vec<(i64, u32)>) -> (Vec<i64>, Vec<i64>) {
    let (first, last) = firings
        .iter()
        .fold((i64::MAX, i64::MIN), |(first, last), &(at, _)| (first.min(at), last.max(at)));
    if firings.is_empty() || (last - first) as usize > 4 * firings.len() {
        firings.sort_unstable();
        return firings.iter().map(|&(instant, index)| (instant, i64::from(index))).unzip();
    }
    // Many firings share each second, so a counting sort is faster.
    let mut places = vec![0_u32; (last - first) as usize + 2];
    for &(instant, _) in &firings {
        places[(instant - first) as usize + 1] += 1;
    }
    for second in 1..places.len() {
        places[second] += places[second - 1];
    }
    let (mut instants, mut indices) = (vec![0; firings.len()], vec![0; firings.len()]);
    for (instant, index) in firings {
        let place = &mut places[(instant - first) as usize];
        (instants[*place as usize], indices[*place as usize]) = (instant, index.into());
        *place += 1;
    }
    (instants, indices)
}
