//! Running a command now or in a queue, in order with the other uses of its tensors.

use std::ptr::null_mut;

use crate::access::{Access, Claim};
use crate::{ffi, sys, Event, Queue, Result};

/// When a command runs: [`Now`], or in its turn in a `&`[`Queue`].
pub trait When: sealed::When<Self::Output> {
    /// Nothing for [`Now`], and the command's [`Event`] for a queue.
    type Output;
}

/// Runs a command before the call returns, once the earlier commands that it conflicts with have ended.
#[derive(Clone, Copy, Debug)]
pub struct Now;

mod sealed {
    use crate::{Event, Queue};

    pub trait When<Output> {
        fn queue(&self) -> Option<&Queue>;
        fn output(event: Option<Event>) -> Output;
    }
}

impl When for Now {
    type Output = ();
}

impl sealed::When<()> for Now {
    fn queue(&self) -> Option<&Queue> {
        None
    }
    fn output(_: Option<Event>) {}
}

impl When for &Queue {
    type Output = Event;
}

impl sealed::When<Event> for &Queue {
    fn queue(&self) -> Option<&Queue> {
        Some(self)
    }
    fn output(event: Option<Event>) -> Event {
        event.expect("a queued command has an event")
    }
}

/// A C call that is still to be given its `queue, out_event`.
pub(crate) type Submit<'a> = &'a mut dyn FnMut(*mut sys::keel_queue, *mut *mut sys::keel_event) -> sys::keel_status;

pub(crate) fn run<W: When>(when: W, accesses: &[Access], submit: Submit) -> Result<W::Output> {
    match when.queue() {
        Some(queue) => enqueue(queue, accesses, submit).map(Some),
        None => run_now(accesses, submit).map(|()| None),
    }
    .map(W::output)
}

fn run_now(accesses: &[Access], submit: Submit) -> Result<()> {
    let _claim = Claim::brief(accesses)?;
    ffi::call(|| submit(null_mut(), null_mut()))
}

pub(crate) fn enqueue(queue: &Queue, accesses: &[Access], submit: Submit) -> Result<Event> {
    let (claim, earlier) = Claim::after(accesses, Some(queue.id()))?;
    let event = queue.behind(&earlier, || Event::create(|out| submit(queue.as_raw(), out)))?;
    claim.settle(&event);
    Ok(event)
}
