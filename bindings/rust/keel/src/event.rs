//! Events.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::ffi::{self, call, nanoseconds};
use crate::handle::Handle;
use crate::reactor::Interest;
use crate::{sys, Error, Facts, Result, Status};

/// The end of a command or of a link's request, and its result. Dropping it leaves the work alone.
///
/// It is a future, on any executor.
#[derive(Debug)]
pub struct Event {
    handle: Handle<sys::keel_event>,
    interest: Option<Interest>,
}
as_raw!(Event, keel_event);

impl Event {
    fn new(handle: Handle<sys::keel_event>) -> Self {
        Self { handle, interest: None }
    }

    pub(crate) fn create(function: impl FnOnce(*mut *mut sys::keel_event) -> sys::keel_status) -> Result<Self> {
        ffi::create(function).map(Self::new)
    }

    /// Adds a reference to an event that other code has.
    ///
    /// # Safety
    /// `raw` is a live handle, of the copy of Keel that this crate uses.
    pub unsafe fn from_raw(raw: *mut sys::keel_event) -> Result<Self> {
        sys::load()?;
        Ok(Self::new(Handle::retain(raw)))
    }

    /// Waits for the end and gives the result, or [`Timeout`](Status::Timeout). The caller may do some of the work.
    pub fn wait(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_event_wait(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Says when its command began and ended, and how long it had the device: see [`sys::keel_event_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_event_facts(self.as_raw(), out) })
    }

    /// Whether it has ended, with any result.
    pub fn has_ended(&self) -> Result<bool> {
        self.ends_within(0)
    }

    /// Waits until at least one has ended, and gives the indices of all that have.
    pub fn wait_some<'a>(
        events: impl IntoIterator<Item = &'a Event>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<usize>> {
        let raw: Vec<_> = events.into_iter().map(Event::as_raw).collect();
        let mut indices = vec![0; raw.len()];
        let count = ffi::get(|out| unsafe {
            sys::keel_event_wait_some(raw.as_ptr(), raw.len(), nanoseconds(timeout), indices.as_mut_ptr(), out)
        })?;
        indices.truncate(count);
        Ok(indices)
    }

    /// Asks for the work to end as [`Cancelled`](Status::Cancelled), and does not wait.
    pub fn cancel(&self) -> Result<()> {
        call(|| unsafe { sys::keel_event_cancel(self.as_raw()) })
    }

    /// Unlike the status of `keel_event_wait`, this never mixes up the wait's failure with the work's.
    fn ends_within(&self, timeout_ns: i64) -> Result<bool> {
        let (mut index, mut count) = (0, 0);
        call(|| match unsafe { sys::keel_event_wait_some(&self.as_raw(), 1, timeout_ns, &mut index, &mut count) } {
            sys::KEEL_TIMEOUT => sys::KEEL_OK,
            status => status,
        })?;
        Ok(count == 1)
    }

    pub(crate) fn is_known_to_have_ended(&self) -> bool {
        self.has_ended().unwrap_or(false)
    }

    /// Waits for the end, whatever the result.
    pub(crate) fn wait_for_end(&self) -> Result<()> {
        let result = self.wait(None);
        if self.has_ended()? {
            return Ok(());
        }
        result.and(Err(Error::new(Status::Internal, "a wait with no timeout ended before its event")))
    }

    /// Whether it has been polled and found unfinished, so that the reactor holds a reference until it ends.
    pub(crate) fn is_watched(&self) -> bool {
        self.interest.is_some()
    }

    pub(crate) fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.has_ended()? {
            match &self.interest {
                Some(interest) => interest.renew(context.waker()),
                None => self.interest = Some(Interest::new(self, context.waker())?),
            }
            return Poll::Pending;
        }
        self.interest = None;
        Poll::Ready(Ok(()))
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self::new(self.handle.clone())
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_end(context).map(|ended| ended.and_then(|()| self.wait(Duration::ZERO)))
    }
}
