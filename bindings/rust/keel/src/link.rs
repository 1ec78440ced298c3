//! Tagged messages between two processes.

use std::mem::size_of_val;
use std::ptr::null_mut;
use std::time::Duration;

use crate::access::{Access, Claim};
use crate::attr::with_options;
use crate::ffi::{self, call, nanoseconds};
use crate::handle::Handle;
use crate::reactor::Lease;
use crate::request::sealed::Outcome;
use crate::{command, sys, Element, Error, Event, Facts, Options, Queue, Request, Result, Status, Tensor};

/// Describes every transport, working or not: see [`sys::keel_transport_list`].
pub fn transports() -> Result<Facts> {
    Facts::ask(|out| unsafe { sys::keel_transport_list(out) })
}

/// Which messages a receive or a probe takes. A `u64` stands for that one tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tags {
    /// What a message's tag must equal,
    pub tag: u64,
    /// in every bit of this.
    pub mask: u64,
}

impl Tags {
    /// Every message.
    pub const ANY: Self = Self { tag: 0, mask: sys::KEEL_TAG_ANY };
}

impl From<u64> for Tags {
    fn from(tag: u64) -> Self {
        Self { tag, mask: sys::KEEL_TAG_EXACT }
    }
}

/// A message's tag and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The tag that it was sent with.
    pub tag: u64,
    /// Its size.
    pub bytes: usize,
}

/// Some of a tensor, which a message is gathered from or scattered into. A `&Tensor` stands for all of it.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    tensor: &'a Tensor,
    offset: i64,
    bytes: i64,
}

impl<'a> Piece<'a> {
    /// So many bytes of a dense tensor, from `offset` on.
    pub fn new(tensor: &'a Tensor, offset: usize, bytes: usize) -> Result<Self> {
        Ok(Self { tensor, offset: ffi::narrow("offset", offset)?, bytes: ffi::narrow("bytes", bytes)? })
    }

    fn to_c(self) -> sys::keel_piece {
        sys::keel_piece { tensor: self.tensor.as_raw(), data: null_mut(), offset: self.offset, bytes: self.bytes }
    }

    fn access(self, writes: bool) -> Access<'a> {
        let whole = Access { writes, ..self.tensor.reading() };
        if self.bytes == sys::KEEL_WHOLE_TENSOR || !self.tensor.is_dense() {
            return whole;
        }
        // Keel refuses a piece that reaches past its tensor.
        let start = whole.start.saturating_add(self.offset).min(whole.end);
        Access { start, end: start.saturating_add(self.bytes).min(whole.end), ..whole }
    }
}

impl<'a> From<&'a Tensor> for Piece<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self { tensor, offset: 0, bytes: sys::KEEL_WHOLE_TENSOR }
    }
}

/// A connection to another process, on this machine or another. Only [`close`](Self::close) makes sure of delivery.
///
/// A request with no queue starts at once, though the call first waits for commands that it conflicts with over its
/// tensors. One with a queue starts in its turn, and holds back that queue until it ends.
#[derive(Clone, Debug)]
pub struct Link {
    handle: Handle<sys::keel_link>,
    _reactor: Lease,
}
as_raw!(Link, keel_link);

impl Link {
    /// Connects to a [`Listener`](crate::Listener), trying for `timeout` while there is none.
    pub fn connect(address: &str, options: Options, timeout: impl Into<Option<Duration>>) -> Result<Request<Self>> {
        let (address, timeout) = (ffi::text("address", address)?, nanoseconds(timeout));
        with_options(options, |options, count| {
            Event::create(|out| unsafe { sys::keel_link_connect(address.as_ptr(), options, count, timeout, out) })
        })
        .map(Request::new)
    }

    /// Sends the bytes of `pieces` as one message. The request ends when they may be written again.
    pub fn send<'a>(
        &self,
        tag: u64,
        pieces: impl IntoIterator<Item = impl Into<Piece<'a>>>,
        queue: Option<&Queue>,
    ) -> Result<Request<Envelope>> {
        transfer(pieces.into_iter().map(Into::into).collect(), false, queue, &self.sender(tag))
    }

    /// Receives the first message that matches, filling `pieces` in order. One that is larger than they are fails the
    /// request with [`TooSmall`](Status::TooSmall), and stays.
    pub fn receive<'a>(
        &self,
        tags: impl Into<Tags>,
        pieces: impl IntoIterator<Item = impl Into<Piece<'a>>>,
        queue: Option<&Queue>,
    ) -> Result<Request<Envelope>> {
        transfer(pieces.into_iter().map(Into::into).collect(), true, queue, &self.receiver(tags.into()))
    }

    /// Sends borrowed elements, and returns only when the link has finished with them.
    ///
    /// After `timeout` the request is cancelled. A message that has started to move cannot be, so the call then goes on
    /// until it has moved or the link has ended.
    pub fn send_slice<T: Element>(&self, tag: u64, elements: &[T], timeout: impl Into<Option<Duration>>) -> Result<()> {
        let piece = borrowed(elements.as_ptr() as *mut T, size_of_val(elements));
        transfer_borrowed(piece, timeout.into(), &self.sender(tag)).map(drop)
    }

    /// Receives into borrowed elements, as [`send_slice`](Self::send_slice) sends them.
    pub fn receive_slice<T: Element>(
        &self,
        tags: impl Into<Tags>,
        elements: &mut [T],
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Envelope> {
        let bytes = size_of_val(elements);
        transfer_borrowed(borrowed(elements.as_mut_ptr(), bytes), timeout.into(), &self.receiver(tags.into()))
    }

    fn sender(&self, tag: u64) -> impl Start + '_ {
        move |pieces: &[sys::keel_piece], queue, out| unsafe {
            sys::keel_link_send(self.as_raw(), tag, pieces.as_ptr(), pieces.len(), queue, out)
        }
    }

    fn receiver(&self, Tags { tag, mask }: Tags) -> impl Start + '_ {
        move |pieces: &[sys::keel_piece], queue, out| unsafe {
            sys::keel_link_receive(self.as_raw(), tag, mask, pieces.as_ptr(), pieces.len(), queue, out)
        }
    }

    /// Takes the first message that matches, so that no other request can have it, without receiving it yet.
    pub fn probe(&self, tags: impl Into<Tags>) -> Result<Request<Message>> {
        let Tags { tag, mask } = tags.into();
        Event::create(|out| unsafe { sys::keel_link_probe(self.as_raw(), tag, mask, out) }).map(Request::new)
    }

    /// Has the transport prepare, once, dense memory that many messages will use. It is never required.
    pub fn register<'a>(&self, piece: impl Into<Piece<'a>>) -> Result<Region> {
        let piece = piece.into().to_c();
        Ok(Region { handle: ffi::create(|out| unsafe { sys::keel_link_register(self.as_raw(), &piece, out) })? })
    }

    /// Describes it: see [`sys::keel_link_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_link_facts(self.as_raw(), out) })
    }

    /// Ends it, and waits until all that was sent is in the peer's hands.
    pub fn close(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_link_close(self.as_raw(), nanoseconds(timeout)) })
    }

    /// Ends it at once, and fails its unfinished requests.
    pub fn abort(&self) -> Result<()> {
        call(|| unsafe { sys::keel_link_abort(self.as_raw()) })
    }
}

/// Memory that stays registered with a link until this is dropped.
#[derive(Clone, Debug)]
pub struct Region {
    handle: Handle<sys::keel_region>,
}
as_raw!(Region, keel_region);

/// A message that a probe has taken. If this and the probe are dropped unreceived, it goes back to its place.
#[derive(Clone, Debug)]
pub struct Message {
    handle: Handle<sys::keel_message>,
    envelope: Envelope,
}
as_raw!(Message, keel_message);

impl Message {
    /// Its tag and size.
    pub fn envelope(&self) -> Envelope {
        self.envelope
    }

    /// Receives it, as [`Link::receive`] does.
    pub fn receive<'a>(
        &self,
        pieces: impl IntoIterator<Item = impl Into<Piece<'a>>>,
        queue: Option<&Queue>,
    ) -> Result<Request<Envelope>> {
        transfer(pieces.into_iter().map(Into::into).collect(), true, queue, &self.receiver())
    }

    /// Receives it, as [`Link::receive_slice`] does.
    pub fn receive_slice<T: Element>(&self, elements: &mut [T], timeout: impl Into<Option<Duration>>) -> Result<()> {
        let bytes = size_of_val(elements);
        transfer_borrowed(borrowed(elements.as_mut_ptr(), bytes), timeout.into(), &self.receiver()).map(drop)
    }

    fn receiver(&self) -> impl Start + '_ {
        move |pieces: &[sys::keel_piece], queue, out| unsafe {
            sys::keel_message_receive(self.as_raw(), pieces.as_ptr(), pieces.len(), queue, out)
        }
    }
}

/// A send or a receive that is still to be given its `pieces, queue, out_event`.
trait Start: Fn(&[sys::keel_piece], *mut sys::keel_queue, *mut *mut sys::keel_event) -> sys::keel_status {}
impl<F: Fn(&[sys::keel_piece], *mut sys::keel_queue, *mut *mut sys::keel_event) -> sys::keel_status> Start for F {}

fn transfer(pieces: Vec<Piece>, writes: bool, queue: Option<&Queue>, start: &dyn Start) -> Result<Request<Envelope>> {
    let accesses: Vec<_> = pieces.iter().map(|piece| piece.access(writes)).collect();
    let raw: Vec<_> = pieces.into_iter().map(Piece::to_c).collect();
    if let Some(queue) = queue {
        return command::enqueue(queue, &accesses, &mut |queue, out| start(&raw, queue, out)).map(Request::new);
    }
    let claim = Claim::lasting(&accesses)?;
    let event = Event::create(|out| start(&raw, null_mut(), out))?;
    claim.settle(&event);
    Ok(Request::new(event))
}

fn borrowed<T>(first: *mut T, bytes: usize) -> sys::keel_piece {
    sys::keel_piece { data: first.cast(), bytes: bytes as i64, ..Default::default() }
}

fn transfer_borrowed(piece: sys::keel_piece, timeout: Option<Duration>, start: &dyn Start) -> Result<Envelope> {
    let event = Event::create(|out| start(&[piece], null_mut(), out))?;
    let result = Envelope::take(&event, nanoseconds(timeout));
    if result.is_ok() || event.is_known_to_have_ended() && !matches!(&result, Err(it) if it.status() == Status::Timeout)
    {
        return result;
    }
    // The memory goes back to its owner when this returns, so nothing but the end will do.
    while event.cancel().and_then(|()| event.wait_for_end()).is_err() {
        std::thread::yield_now();
    }
    Envelope::take(&event, 0).map_err(|error| match error.status() {
        Status::Cancelled => Error::new(Status::Timeout, "the message had not moved in time, and was withdrawn"),
        _ => error,
    })
}

impl Outcome for Envelope {
    const IS_PURPOSE: bool = false;

    fn take(event: &Event, timeout_ns: i64) -> Result<Self> {
        let (mut tag, mut bytes) = (0, 0);
        call(|| unsafe { sys::keel_event_envelope(event.as_raw(), timeout_ns, &mut tag, &mut bytes) })?;
        Ok(Self { tag, bytes: bytes as usize })
    }
}

impl Outcome for Link {
    const IS_PURPOSE: bool = true;

    fn take(event: &Event, timeout_ns: i64) -> Result<Self> {
        let handle = ffi::create(|out| unsafe { sys::keel_event_link(event.as_raw(), timeout_ns, out) })?;
        Ok(Self { handle, _reactor: Lease::new() })
    }
}

impl Outcome for Message {
    const IS_PURPOSE: bool = true;

    fn take(event: &Event, timeout_ns: i64) -> Result<Self> {
        let handle = ffi::create(|out| unsafe { sys::keel_event_message(event.as_raw(), timeout_ns, out) })?;
        Ok(Self { handle, envelope: Envelope::take(event, 0)? })
    }
}
