//! Stops work that runs on other threads once nobody waits for it.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// Cancels when dropped. A future holds one, so that dropping the future stops its work.
pub struct CancelOnDrop(Cancel);

impl Cancel {
    pub fn on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::new("ABORTED", "cancelled")) } else { Ok(()) }
    }

    /// A reader that fails once the work is cancelled.
    pub(crate) fn reader<R: Read>(&self, inner: R) -> impl Read {
        Cancellable { inner, cancel: self }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

struct Cancellable<'a, R> {
    inner: R,
    cancel: &'a Cancel,
}

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        self.inner.read(buffer)
    }
}
