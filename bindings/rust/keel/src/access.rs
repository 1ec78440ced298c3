//! Who is using which bytes of a storage: a `RefCell` that knows about queues.
//!
//! Every use of a tensor's elements starts with a [`Claim`]. When the use goes on after its call, the claim is settled
//! with its event, and lasts until that has ended. The record lives with the storage and not with any value that the
//! user holds, so forgetting an event changes nothing, and forgetting a borrow only leaves its elements locked.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Mutex;

use crate::ffi::lock;
use crate::ledger::{overlap, Ledger, Pending};
use crate::{callback, Error, Event, Result, Status};

/// Numbers claims and their settlements, in the order in which they happen.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// What a tensor and all of its views share.
#[derive(Debug)]
pub(crate) struct Storage {
    pub(crate) on_host: bool,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    held: Vec<Held>,
    pending: Ledger,
    is_frozen: bool,
    is_shared: bool,
}

/// A use by a call or a borrow that is under way.
#[derive(Debug, PartialEq)]
struct Held {
    ticket: u64,
    bytes: Range<i64>,
    writes: bool,
    /// The queue whose order it keeps to.
    queue: Option<i64>,
}

impl Storage {
    pub(crate) fn new(on_host: bool) -> Self {
        Self { on_host, state: Mutex::default() }
    }

    /// Refuses writes for good. The caller has a claim to read all of it, or has only just made it.
    pub(crate) fn freeze(&self) {
        lock(&self.state).is_frozen = true;
    }

    /// Notes that other processes may write. The caller has a claim to write all of it, or has only just made it.
    pub(crate) fn share(&self) {
        lock(&self.state).is_shared = true;
    }

    pub(crate) fn is_shared(&self) -> bool {
        lock(&self.state).is_shared
    }

    pub(crate) fn is_frozen(&self) -> bool {
        lock(&self.state).is_frozen
    }

    /// Records `new`, and adds to `earlier` the unfinished commands that it must come after.
    fn enter(&self, new: Held, earlier: &mut Vec<Event>) -> Result<()> {
        let mut state = lock(&self.state);
        if new.writes && state.is_frozen {
            return Err(Error::state("the tensor's storage can no longer change: it is a constant, or is exported so"));
        }
        let mut others = state.held.iter().filter(|other| other.ticket != new.ticket && !new.is_in_queue(other.queue));
        if others.any(|other| (new.writes || other.writes) && overlap(&other.bytes, &new.bytes)) {
            return Err(Error::state("the tensor is in use: it is borrowed, or another thread's call has it"));
        }
        let mut follow = |other: &Pending| {
            if new.is_in_queue(other.queue) {
                return true;
            }
            let goes_on = !other.event.is_known_to_have_ended();
            earlier.extend(goes_on.then(|| other.event.clone()));
            goes_on
        };
        state.pending.sift(true, &new.bytes, &mut follow);
        if new.writes {
            state.pending.sift(false, &new.bytes, &mut follow);
        }
        state.held.push(new);
        Ok(())
    }

    pub(crate) fn leave(&self, ticket: u64) {
        lock(&self.state).held.retain(|other| other.ticket != ticket);
    }

    fn settle(&self, new: Held, event: &Event) {
        let mut state = lock(&self.state);
        // A queue ends its commands in order, so this one stands for those that were surely submitted before it.
        let is_still_needed = |other: &Pending| {
            let is_covered = new.bytes.start <= other.bytes.start && other.bytes.end <= new.bytes.end;
            !(is_covered && other.since < new.ticket && new.is_in_queue(other.queue))
        };
        if new.queue.is_some() {
            state.pending.sift(false, &new.bytes, is_still_needed);
        }
        if new.queue.is_some() && new.writes {
            state.pending.sift(true, &new.bytes, is_still_needed);
        }
        state.held.retain(|other| *other != new);
        let (Held { bytes, writes, queue, .. }, since) = (new, CLOCK.fetch_add(1, Ordering::SeqCst));
        state.pending.insert(Pending { bytes, writes, queue, since, event: event.clone() });
    }
}

impl Held {
    fn is_in_queue(&self, queue: Option<i64>) -> bool {
        queue.is_some() && self.queue == queue
    }
}

/// A wish to read or write some of a storage.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) writes: bool,
}

impl Access<'_> {
    /// The same of all the storage, which a view can reach from any part.
    pub(crate) fn everywhere(self) -> Self {
        Self { start: i64::MIN, end: i64::MAX, ..self }
    }
}

/// The right to some accesses. Dropping it gives that up.
pub(crate) struct Claim<'a> {
    accesses: &'a [Access<'a>],
    ticket: u64,
    queue: Option<i64>,
}

impl<'a> Claim<'a> {
    /// Claims at once, and gives the unfinished commands that must end before the accesses begin.
    pub(crate) fn after(accesses: &'a [Access<'a>], queue: Option<i64>) -> Result<(Self, Vec<Event>)> {
        let claim = Self { accesses, ticket: CLOCK.fetch_add(1, Ordering::SeqCst), queue };
        let mut earlier = Vec::new();
        for access in accesses {
            access.storage.enter(claim.held(access), &mut earlier)?;
        }
        earlier.sort_unstable_by_key(Event::as_raw);
        earlier.dedup_by_key(|event| event.as_raw());
        Ok((claim, earlier))
    }

    /// Claims what nothing else is using.
    pub(crate) fn if_free(accesses: &'a [Access<'a>]) -> Result<Self> {
        match Self::after(accesses, None)? {
            (claim, earlier) if earlier.is_empty() => Ok(claim),
            _ => Err(Error::new(Status::WouldBlock, "the tensor is in use by a command or request that has not ended")),
        }
    }

    /// Waits until the accesses can begin. They may go on for any time.
    pub(crate) fn lasting(accesses: &'a [Access<'a>]) -> Result<Self> {
        Self::waiting(accesses, None)
    }

    /// Likewise, for accesses that end with their call. In a callback those come before the queue's later commands.
    pub(crate) fn brief(accesses: &'a [Access<'a>]) -> Result<Self> {
        Self::waiting(accesses, callback::current_queue())
    }

    fn waiting(accesses: &'a [Access<'a>], queue: Option<i64>) -> Result<Self> {
        loop {
            let (claim, earlier) = Self::after(accesses, queue)?;
            if earlier.is_empty() {
                return Ok(claim);
            }
            // What is awaited may be behind a callback that uses the same tensors.
            drop(claim);
            if callback::current_queue().is_some() {
                return Err(Error::state("the tensor is in use by a command, which a callback may not wait for"));
            }
            earlier.iter().try_for_each(Event::wait_for_end)?;
        }
    }

    fn held(&self, access: &Access) -> Held {
        Held { ticket: self.ticket, bytes: access.start..access.end, writes: access.writes, queue: self.queue }
    }

    /// Keeps the claim until `event` has ended.
    pub(crate) fn settle(self, event: &Event) {
        for access in self.accesses {
            access.storage.settle(self.held(access), event);
        }
        std::mem::forget(self);
    }

    /// Keeps the claim until [`Storage::leave`] is given the result.
    pub(crate) fn into_ticket(self) -> u64 {
        std::mem::ManuallyDrop::new(self).ticket
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.accesses.iter().for_each(|access| access.storage.leave(self.ticket));
    }
}
