//! Being called by C: a panic stops here, and a callback cannot make the calls that Keel forbids it.

use std::any::Any;
use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::os::raw::c_void;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::Arc;

use crate::handle::Handle;
use crate::{sys, Error, Result, Status};

/// What this thread may ask of Keel. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permit {
    Nothing,
    Tracing,
    Releasing,
    Everything,
}

// These are constant and have no destructor, which would keep a plugin from unloading.
thread_local! {
    static PERMIT: Cell<Permit> = const { Cell::new(Permit::Everything) };
    static QUEUE: Cell<Option<i64>> = const { Cell::new(None) };
}

/// How many threads are in a callback that may not do everything. While there is none, a call leaves `PERMIT` alone:
/// in a plugin, a thread's first use of a thread-local allocates.
static RESTRICTED: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn permits(needed: Permit) -> bool {
    RESTRICTED.load(Ordering::Relaxed) == 0 || PERMIT.with(Cell::get) >= needed
}

/// The id of the queue whose callback this thread is in.
pub(crate) fn current_queue() -> Option<i64> {
    QUEUE.with(Cell::get)
}

/// Runs the user's code, and turns a panic into an error.
pub(crate) fn shield(permit: Permit, body: impl FnOnce() -> Result<()>) -> Result<()> {
    let restricts = usize::from(permit != Permit::Everything);
    RESTRICTED.fetch_add(restricts, Ordering::Relaxed);
    let outer = PERMIT.with(|current| current.replace(current.get().min(permit)));
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(describe_panic(payload)));
    PERMIT.with(|current| current.set(outer));
    RESTRICTED.fetch_sub(restricts, Ordering::Relaxed);
    result
}

/// The same for code whose failure has nowhere to go. The panic hook has reported it.
pub(crate) fn shield_quietly(permit: Permit, body: impl FnOnce()) {
    let _ = shield(permit, || {
        body();
        Ok(())
    });
}

/// Runs a queue's callback.
pub(crate) fn shield_in_queue(queue: i64, body: impl FnOnce() -> Result<()>) -> Result<()> {
    let outer = QUEUE.with(|current| current.replace(Some(queue)));
    let result = shield(Permit::Everything, body);
    QUEUE.with(|current| current.set(outer));
    result
}

fn describe_panic(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let error = Error::new(Status::Internal, format!("panicked: {}", text.unwrap_or("(no message)")));
    // Dropping the payload may panic too.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(second);
    }
    error
}

/// Makes a call that hands `owner` to Keel along with its `keel_release_fn`. If the call fails, `owner` is dropped.
pub(crate) fn give<T: Send + 'static, R>(
    owner: T,
    call: impl FnOnce(*mut T, sys::keel_release_fn) -> Result<R>,
) -> Result<R> {
    unsafe extern "C" fn release<T>(user: *mut c_void) {
        shield_quietly(Permit::Releasing, || drop(Box::from_raw(user.cast::<T>())));
    }
    let user = Box::into_raw(Box::new(owner));
    let result = call(user, Some(release::<T>));
    if result.is_err() {
        // SAFETY: Keel does not release what a failed call gave it.
        drop(unsafe { Box::from_raw(user) });
    }
    result
}

/// A handle, and a closure that Keel calls until that handle's last release.
#[derive(Clone)]
pub(crate) struct Subscriber {
    handle: Handle<sys::keel_subscription>,
    // Declared last, so that it outlives the handle.
    _closure: Closure,
}

impl Subscriber {
    pub(crate) fn new<F: Send + Sync + 'static>(
        closure: F,
        subscribe: impl FnOnce(*mut c_void) -> Result<Handle<sys::keel_subscription>>,
    ) -> Result<Self> {
        let closure = Arc::new(closure);
        let handle = subscribe(Arc::as_ptr(&closure) as *mut c_void)?;
        Ok(Self { handle, _closure: Closure(ManuallyDrop::new(closure)) })
    }
}

impl std::fmt::Debug for Subscriber {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.handle.fmt(formatter)
    }
}

#[derive(Clone)]
struct Closure(ManuallyDrop<Arc<dyn Send + Sync>>);

impl Drop for Closure {
    fn drop(&mut self) {
        // Otherwise the handle was leaked, and Keel goes on calling.
        if permits(Permit::Releasing) {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
