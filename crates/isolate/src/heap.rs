//! Counts QuickJS's memory. Its own limit raises an error that a program can catch, and that may be `null`.

use std::ptr::null_mut;
use std::sync::Arc;

use rquickjs::allocator::{Allocator, RustAllocator};

use crate::budget::{Budget, Limit};

pub struct Heap {
    budget: Arc<Budget>,
    used: usize,
}

impl Heap {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, used: 0 }
    }

    /// Calls `allocate` for a block that replaces one of `freed` bytes, if it fits.
    fn grant(&mut self, size: usize, freed: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if size > self.budget.limits.memory_bytes.saturating_sub(self.used - freed) {
            self.budget.stop(Limit::Memory);
            return null_mut();
        }
        let block = allocate();
        if !block.is_null() {
            // SAFETY: `RustAllocator` has just made the block.
            self.used = self.used - freed + unsafe { RustAllocator::usable_size(block) };
        }
        block
    }
}

// SAFETY: every block is made, measured and freed by `RustAllocator`, under the caller's own guarantees.
unsafe impl Allocator for Heap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grant(size, 0, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.grant(count.saturating_mul(size), 0, || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: see above.
        unsafe {
            self.used -= RustAllocator::usable_size(block);
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: see above.
        unsafe { self.grant(size, RustAllocator::usable_size(block), || RustAllocator.realloc(block, size)) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: see above.
        unsafe { RustAllocator::usable_size(block) }
    }
}
