//! Keeps page faults off the Lua thread. They were a fifth of start-up, and a third of a long step.

use std::thread;
use std::time::{Duration, Instant};

const START_UP: Duration = Duration::from_millis(20);
/// The heap cannot grow while a piece is being faulted in, so pieces are small.
const PIECE: usize = 64 << 10;

pub fn prepare() {
    // SAFETY: These calls only set parameters, and no other thread exists yet.
    unsafe {
        // By default glibc would map a long request's buffer afresh at each step.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TOP_PAD, 512 << 10);
    }
    let first = heap_end();
    // Growing the heap now gives the other thread its head start.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(256 << 10)));
    dsh_host::aside(move || stay_ahead(first));
}

/// Faults the heap in as it grows, while the program starts on another core.
fn stay_ahead(mut done: usize) {
    let began = Instant::now();
    while began.elapsed() < START_UP {
        // Sleeping first leaves the address space free while the other threads are made.
        thread::sleep(Duration::from_micros(150));
        while done + PIECE <= heap_end() && began.elapsed() < START_UP {
            // SAFETY: Populating changes no content, and only fails on pages that are not mapped.
            unsafe { libc::madvise(done as *mut _, PIECE, libc::MADV_POPULATE_WRITE) };
            done += PIECE;
        }
    }
}

fn heap_end() -> usize {
    // SAFETY: With zero, `sbrk` only reads where the heap ends.
    unsafe { libc::sbrk(0) }.addr().next_multiple_of(4096)
}
