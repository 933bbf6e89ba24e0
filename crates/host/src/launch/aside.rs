//! Runs work on a core other than the caller's.
//!
//! Left to itself, Linux often queues a new thread behind its parent, which costs a start a sixth of its time.

/// Only for work that nothing depends on: with no other core, it is not done.
#[cfg(target_os = "linux")]
pub fn aside(work: impl FnOnce() + Send + 'static) {
    use std::os::unix::thread::JoinHandleExt;

    // The call below would move this thread, and so every command, if the other one had already ended.
    let (moved, wait) = std::sync::mpsc::channel::<()>();
    let work = move || {
        wait.recv().ok();
        work();
    };
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: All zeroes is an empty set, the core is within it, and the thread is neither joined nor detached yet.
    unsafe {
        let mut others = std::mem::zeroed();
        if libc::sched_getaffinity(0, size, &mut others) == 0
            && let Ok(core) = usize::try_from(libc::sched_getcpu())
        {
            libc::CPU_CLR(core, &mut others);
        }
        if libc::CPU_COUNT(&others) > 0
            && let Ok(thread) = std::thread::Builder::new().spawn(work)
        {
            libc::pthread_setaffinity_np(thread.as_pthread_t() as _, size, &others);
        }
    }
    drop(moved);
}

#[cfg(not(target_os = "linux"))]
pub fn aside(work: impl FnOnce() + Send + 'static) {
    drop(std::thread::Builder::new().spawn(work));
}
