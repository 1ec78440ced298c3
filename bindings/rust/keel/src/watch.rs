//! Many events behind one file descriptor.

use std::os::unix::io::{AsFd, AsRawFd, BorrowedFd, RawFd};

use crate::ffi::{self, call};
use crate::handle::Handle;
use crate::{sys, Event, Result};

/// Events for `poll`, `epoll` or an event loop. Its descriptor is readable while [`take`](Self::take) has something to
/// give, and must not be read or written.
#[derive(Clone, Debug)]
pub struct Watch {
    handle: Handle<sys::keel_watch>,
    descriptor: RawFd,
}
as_raw!(Watch, keel_watch);

impl Watch {
    /// Creates one with no events.
    pub fn new() -> Result<Self> {
        let handle = ffi::create(|out| unsafe { sys::keel_watch_create(out) })?;
        let descriptor = ffi::get(|out| unsafe { sys::keel_watch_descriptor(handle.raw(), out) })?;
        Ok(Self { handle, descriptor })
    }

    /// Holds `event`, which may have ended already, until [`take`](Self::take) has given `key` for it.
    pub fn add(&self, event: &Event, key: u64) -> Result<()> {
        call(|| unsafe { sys::keel_watch_add(self.as_raw(), event.as_raw(), key) })
    }

    /// Fills the start of `keys` with those of events that have ended, earliest first, and gives that part.
    pub fn take<'a>(&self, keys: &'a mut [u64]) -> Result<&'a [u64]> {
        let room = keys.len().min(sys::KEEL_MAX_EVENTS);
        let count = ffi::get(|out| unsafe { sys::keel_watch_take(self.as_raw(), keys.as_mut_ptr(), room, out) })?;
        Ok(&keys[..count])
    }
}

impl AsRawFd for Watch {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it stays open as long as the watch lives.
        unsafe { BorrowedFd::borrow_raw(self.descriptor) }
    }
}
