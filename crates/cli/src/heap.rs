//! Keeps page faults off the Lua thread. They were a fifth of start-up, and a third of a long step.

/// About what a start allocates before its first request.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
const FIRST_BYTES: usize = 3 << 20;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn prepare() {
    const PIECE: usize = 128 << 10;
    // SAFETY: These calls only set parameters, and no other thread exists yet.
    unsafe {
        // By default glibc would map a long request's buffer afresh at each step.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
    // Freed at once, this is where the next allocations go. Another core faults it in ahead of them.
    let block = std::hint::black_box(Vec::<u8>::with_capacity(FIRST_BYTES));
    let start = block.as_ptr().addr().next_multiple_of(PIECE);
    drop(block);
    let populate = move || {
        for piece in (start..start + FIRST_BYTES - PIECE).step_by(PIECE) {
            // SAFETY: Populating changes no content, and only fails on pages that are not mapped.
            unsafe { libc::madvise(piece as *mut _, PIECE, libc::MADV_POPULATE_WRITE) };
        }
    };
    drop(std::thread::Builder::new().spawn(populate));
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare() {}
