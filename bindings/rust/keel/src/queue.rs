//! Queues.

use std::os::raw::c_void;
use std::sync::{Arc, PoisonError, RwLock, TryLockError};
use std::time::{Duration, Instant};

use crate::attr::with_options;
use crate::callback::{self, Permit};
use crate::ffi::{self, call, nanoseconds};
use crate::handle::Handle;
use crate::reactor::Lease;
use crate::{sys, Device, Error, Event, Facts, Options, Result, Status};

/// Commands in order, with a priority. Dropping it lets them run on.
///
/// A command that fails gives its error to those behind it and to every new one, until [`reset`](Self::reset).
#[derive(Clone, Debug)]
pub struct Queue {
    handle: Handle<sys::keel_queue>,
    id: i64,
    /// Cancelling or resetting between a wait and the command that needs it would let that command start too soon.
    /// Such pairs hold this to read, and those two calls to write.
    pairing: Arc<RwLock<()>>,
    _reactor: Lease,
}
as_raw!(Queue, keel_queue);

/// Whether a queue has the device: see [`Queue::occupy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It does not, or the device is wanted back.
    None,
    /// It does, but another queue could take it at any moment: do little work at a time.
    Contested,
    /// It does, and no queue is known that could take it.
    Free,
}

type SubmitCallback =
    unsafe extern "C" fn(*mut sys::keel_queue, sys::keel_callback_fn, *mut c_void, *mut *mut sys::keel_event) -> i32;

impl Queue {
    /// Creates a queue. [`sys::keel_queue_create`] lists the options.
    pub fn new(device: &Device, options: Options) -> Result<Self> {
        Self::from_handle(with_options(options, |options, count| {
            ffi::create(|out| unsafe { sys::keel_queue_create(device.as_raw(), options, count, out) })
        })?)
    }

    /// Creates a queue whose work goes into a vendor's stream: see [`sys::keel_queue_adopt`].
    ///
    /// # Safety
    /// `stream` is one of this device's, and lasts until the queue has been dropped and its commands have ended.
    pub unsafe fn adopt(device: &Device, stream: *mut c_void, options: Options) -> Result<Self> {
        Self::from_handle(with_options(options, |options, count| {
            ffi::create(|out| sys::keel_queue_adopt(device.as_raw(), stream, options, count, out))
        })?)
    }

    fn from_handle(handle: Handle<sys::keel_queue>) -> Result<Self> {
        let mut queue = Self { handle, id: 0, pairing: Arc::default(), _reactor: Lease::new() };
        queue.id = queue.facts()?.int("id")?;
        Ok(queue)
    }

    /// Its number, which is unique in the process.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Changes what it asks of the scheduler: see [`sys::keel_queue_configure`].
    pub fn configure(&self, options: Options) -> Result<()> {
        with_options(options, |options, count| {
            call(|| unsafe { sys::keel_queue_configure(self.as_raw(), options, count) })
        })
    }

    /// Describes it: see [`sys::keel_queue_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_queue_facts(self.as_raw(), out) })
    }

    /// Submits a command that does nothing, for its event.
    pub fn record(&self) -> Result<Event> {
        Event::create(|out| unsafe { sys::keel_queue_record(self.as_raw(), out) })
    }

    /// Holds later commands back until `event` has ended. If that fails or is cancelled, this queue fails.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        call(|| unsafe { sys::keel_queue_wait_event(self.as_raw(), event.as_raw()) })
    }

    /// Submits a command that cannot start before the `earlier` ones have ended.
    pub(crate) fn behind(&self, earlier: &[Event], submit: impl FnOnce() -> Result<Event>) -> Result<Event> {
        let _pairing = (!earlier.is_empty()).then(|| self.pairing.read().unwrap_or_else(PoisonError::into_inner));
        earlier.iter().try_for_each(|event| self.wait_event(event))?;
        submit()
    }

    /// Runs `body` in the queue's order, on one of Keel's threads. An error or a panic fails the command. If the
    /// command is cancelled or skipped, `body` is only dropped.
    ///
    /// It may read, write and run [`Now`](crate::Now) on tensors that the queue's later commands use. It cannot borrow
    /// those, or use a tensor that another queue's unfinished command conflicts over.
    pub fn callback(&self, body: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Event> {
        self.submit_callback(sys::keel_queue_callback, Box::new(body))
    }

    /// As [`callback`](Self::callback), for work that reaches the device by other means. `body` has the device until
    /// it returns, which it should once [`turn`](Self::turn) is [`Turn::None`]. It must not wait for other work there.
    pub fn occupy(&self, body: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Event> {
        self.submit_callback(sys::keel_queue_occupy, Box::new(body))
    }

    fn submit_callback(&self, submit: SubmitCallback, body: Box<dyn FnOnce() -> Result<()> + Send>) -> Result<Event> {
        // `run` is called exactly once, and frees the callback.
        callback::give(Callback { body, queue: self.id }, |user, _| {
            Event::create(|out| unsafe { submit(self.as_raw(), Some(Callback::run), user.cast(), out) })
        })
    }

    /// For a long callback to ask: whether the queue is suspended, its command cancelled, or more urgent work waiting.
    pub fn should_yield(&self) -> Result<bool> {
        Ok(ffi::get(|out| unsafe { sys::keel_queue_should_yield(self.as_raw(), out) })? != 0)
    }

    /// Waits for as long as [`should_yield`](Self::should_yield) is true. A callback that passes on its
    /// [`Cancelled`](Status::Cancelled) ends as cancelled, and does not fail the queue.
    pub fn give_way(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_queue_yield(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Whether its first command came from [`occupy`](Self::occupy), and has the device.
    pub fn turn(&self) -> Result<Turn> {
        Ok(match ffi::get(|out| unsafe { sys::keel_queue_turn(self.as_raw(), out) })? {
            sys::KEEL_TURN_FREE => Turn::Free,
            sys::KEEL_TURN_CONTESTED => Turn::Contested,
            _ => Turn::None,
        })
    }

    /// Waits for all that has been submitted.
    pub fn synchronize(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_queue_synchronize(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Waits only until the device has been given all that has been submitted.
    pub fn flush(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_queue_flush(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Stops it, and waits until none of its work is running. It still accepts commands, and they keep their tensors.
    pub fn suspend(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_queue_suspend(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Lets it go on.
    pub fn resume(&self) -> Result<()> {
        call(|| unsafe { sys::keel_queue_resume(self.as_raw()) })
    }

    /// Cancels every unfinished command. The queue stays usable.
    ///
    /// This and [`reset`](Self::reset) give [`WouldBlock`](Status::WouldBlock) in one case: the queue is full, and
    /// another thread has been waiting for a second to submit a command that depends on another queue's.
    pub fn cancel(&self) -> Result<()> {
        self.between_pairs(|| unsafe { sys::keel_queue_cancel(self.as_raw()) })
    }

    /// Clears its failure.
    pub fn reset(&self) -> Result<()> {
        self.between_pairs(|| unsafe { sys::keel_queue_reset(self.as_raw()) })
    }

    fn between_pairs(&self, function: impl FnOnce() -> sys::keel_status) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(1) {
            match self.pairing.try_write() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(20)),
                _held => return call(function),
            }
        }
        Err(Error::new(Status::WouldBlock, "another thread is waiting for room in the queue"))
    }
}

struct Callback {
    body: Box<dyn FnOnce() -> Result<()> + Send>,
    queue: i64,
}

impl Callback {
    unsafe extern "C" fn run(user: *mut c_void, status: sys::keel_status) -> sys::keel_status {
        let Self { body, queue } = *Box::from_raw(user.cast::<Self>());
        if status != sys::KEEL_OK {
            callback::shield_quietly(Permit::Everything, || drop(body));
            return status;
        }
        match callback::shield_in_queue(queue, body) {
            Ok(()) => sys::KEEL_OK,
            Err(error) => ffi::report(&error, sys::keel_set_last_error),
        }
    }
}
