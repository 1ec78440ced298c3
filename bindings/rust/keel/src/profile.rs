//! Statistics, which are always kept, and traces, which are recorded on request. Both are of the whole process.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::os::raw::{c_char, c_void};
use std::path::Path;

use crate::attr::with_options;
use crate::callback::{self, Permit, Subscriber};
use crate::handle::Handle;
use crate::{ffi, sys, Facts, Options, Queue, Result};

/// Timings of operators, links and vendors' calls, and the use of memory: see [`sys::keel_statistics`].
pub fn statistics() -> Result<Facts> {
    Facts::ask(|out| unsafe { sys::keel_statistics(out) })
}

/// Starts the statistics afresh.
pub fn reset_statistics() -> Result<()> {
    ffi::call(|| unsafe { sys::keel_statistics_reset() })
}

/// A timeline of commands, messages, memory and marks.
#[derive(Clone, Debug)]
pub struct Trace {
    handle: Handle<sys::keel_trace>,
}
as_raw!(Trace, keel_trace);

impl Trace {
    /// Creates one, which is not recording yet. [`sys::keel_trace_create`] lists the options.
    pub fn new(options: Options) -> Result<Self> {
        with_options(options, |options, count| {
            Self::create(|out| unsafe { sys::keel_trace_create(options, count, out) })
        })
    }

    /// Reads all that processes have recorded into `folder`, as one trace.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = ffi::path(folder.as_ref())?;
        Self::create(|out| unsafe { sys::keel_trace_load(folder.as_ptr(), out) })
    }

    fn create(function: impl FnOnce(*mut *mut sys::keel_trace) -> sys::keel_status) -> Result<Self> {
        Ok(Self { handle: ffi::create_under(Permit::Tracing, function)? })
    }

    /// Takes all of its memory or disk now, to keep that cost out of the recording.
    pub fn warm_up(&self) -> Result<()> {
        tracing(|| unsafe { sys::keel_trace_warm_up(self.as_raw()) })
    }

    /// Starts recording, or goes on after a stop.
    pub fn start(&self) -> Result<()> {
        tracing(|| unsafe { sys::keel_trace_start(self.as_raw()) })
    }

    /// Stops recording.
    pub fn stop(&self) -> Result<()> {
        tracing(|| unsafe { sys::keel_trace_stop(self.as_raw()) })
    }

    /// Sums up what has been recorded: see [`sys::keel_trace_facts`].
    pub fn facts(&self) -> Result<Facts> {
        ffi::create_under(Permit::Tracing, |out| unsafe { sys::keel_trace_facts(self.as_raw(), out) }).map(Facts::new)
    }

    /// Writes what has been recorded as Trace Event JSON, which Perfetto opens.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = ffi::path(path.as_ref())?;
        tracing(|| unsafe { sys::keel_trace_write(self.as_raw(), path.as_ptr()) })
    }
}

fn tracing(function: impl FnOnce() -> sys::keel_status) -> Result<()> {
    ffi::call_under(Permit::Tracing, function)
}

/// Marks this instant on this thread, in every trace that is recording.
pub fn mark(text: &str) -> Result<()> {
    let text = ffi::text("text", text)?;
    tracing(|| unsafe { sys::keel_mark(text.as_ptr()) })
}

/// A range of this thread's time, which ends when it is dropped. Ranges nest, so do not keep one across an `await`.
#[derive(Debug)]
#[must_use = "it ends when it is dropped"]
pub struct Range(PhantomData<*const ()>);

impl Range {
    /// Begins one.
    pub fn begin(text: &str) -> Result<Self> {
        let text = ffi::text("text", text)?;
        tracing(|| unsafe { sys::keel_range_begin(text.as_ptr()) }).map(|()| Self(PhantomData))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        let _ = tracing(|| unsafe { sys::keel_range_end() });
    }
}

/// A range of a queue's commands: those submitted until it is dropped.
#[derive(Debug)]
#[must_use = "it ends when it is dropped"]
pub struct QueueRange<'a>(&'a Queue);

impl Queue {
    /// Marks the instant when the commands submitted so far have ended.
    pub fn mark(&self, text: &str) -> Result<()> {
        let text = ffi::text("text", text)?;
        ffi::call(|| unsafe { sys::keel_queue_mark(self.as_raw(), text.as_ptr()) })
    }

    /// Begins a range at that instant.
    pub fn range(&self, text: &str) -> Result<QueueRange<'_>> {
        let text = ffi::text("text", text)?;
        ffi::call(|| unsafe { sys::keel_queue_range_begin(self.as_raw(), text.as_ptr()) }).map(|()| QueueRange(self))
    }
}

impl Drop for QueueRange<'_> {
    fn drop(&mut self) {
        let _ = ffi::call(|| unsafe { sys::keel_queue_range_end(self.0.as_raw()) });
    }
}

/// Tells of devices opening and closing, until this and its clones are dropped.
#[derive(Clone, Debug)]
#[must_use = "it ends when it is dropped"]
pub struct DeviceSubscription {
    _subscriber: Subscriber,
}

impl DeviceSubscription {
    /// Calls `notify(name, opened)` as each context opens and closes, and at once for those that are open. It may make
    /// marks and use traces, and its other calls to Keel are refused.
    pub fn new<F: Fn(&str, bool) + Send + Sync + 'static>(notify: F) -> Result<Self> {
        let subscriber = Subscriber::new(notify, |user| {
            ffi::create(|out| unsafe { sys::keel_device_subscribe(Some(deliver::<F>), user, out) })
        })?;
        Ok(Self { _subscriber: subscriber })
    }
}

unsafe extern "C" fn deliver<F: Fn(&str, bool)>(user: *mut c_void, name: *const c_char, opened: i32) {
    let notify = &*user.cast::<F>();
    callback::shield_quietly(Permit::Tracing, || notify(&CStr::from_ptr(name).to_string_lossy(), opened != 0));
}
