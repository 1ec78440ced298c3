//! Events that give a value.

use std::future::Future;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::{ffi, Event, Result};

/// What a [`Request`] gives: a [`Link`](crate::Link), a [`Message`](crate::Message) or an
/// [`Envelope`](crate::Envelope).
pub trait Outcome: sealed::Outcome {}
impl<T: sealed::Outcome> Outcome for T {}

pub(crate) mod sealed {
    pub trait Outcome: Sized {
        /// Whether a request is cancelled when nobody can take this from it any more.
        const IS_PURPOSE: bool;
        fn take(event: &crate::Event, timeout_ns: i64) -> crate::Result<Self>;
    }
}

/// Something asked of a link or a listener. It is a future, on any executor.
///
/// Dropping a send or a receive leaves it going. Dropping an accept, a connect or a probe cancels it.
#[derive(Debug)]
pub struct Request<T: Outcome> {
    event: Event,
    outcome: PhantomData<fn() -> T>,
}

impl<T: Outcome> Request<T> {
    pub(crate) fn new(event: Event) -> Self {
        Self { event, outcome: PhantomData }
    }

    /// Waits for the end, as [`Event::wait`] does, and gives the result.
    pub fn wait(&self, timeout: impl Into<Option<Duration>>) -> Result<T> {
        T::take(&self.event, ffi::nanoseconds(timeout))
    }

    /// Its event, to cancel, to watch or to wait for among others.
    pub fn event(&self) -> &Event {
        &self.event
    }
}

impl<T: Outcome> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.event.poll_end(context).map(|ended| ended.and_then(|()| T::take(&self.event, 0)))
    }
}

impl<T: Outcome> Drop for Request<T> {
    fn drop(&mut self) {
        // Keel cancels at the last release, which the reactor's reference would put off for ever.
        if T::IS_PURPOSE && self.event.is_watched() {
            let _ = self.event.cancel();
        }
    }
}
