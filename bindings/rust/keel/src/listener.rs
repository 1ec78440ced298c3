//! Accepting links.

use crate::attr::with_options;
use crate::ffi::{self, call};
use crate::handle::Handle;
use crate::reactor::Lease;
use crate::{sys, Event, Link, Options, Request, Result};

/// An address that other processes connect to.
#[derive(Clone, Debug)]
pub struct Listener {
    handle: Handle<sys::keel_listener>,
    address: String,
    _reactor: Lease,
}
as_raw!(Listener, keel_listener);

impl Listener {
    /// Listens at `shm:NAME` or `tcp://HOST:PORT`. "shm:" takes a free name, and port 0 a free port.
    /// [`sys::keel_listener_create`] lists the options.
    pub fn bind(address: &str, options: Options) -> Result<Self> {
        let address = ffi::text("address", address)?;
        let handle = with_options(options, |options, count| {
            ffi::create(|out| unsafe { sys::keel_listener_create(address.as_ptr(), options, count, out) })
        })?;
        let address = ffi::get_pointer(|out| unsafe { sys::keel_listener_address(handle.raw(), out) })?;
        Ok(Self { address: unsafe { ffi::owned_text(address) }, handle, _reactor: Lease::new() })
    }

    /// The address to connect to.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Asks for the next link that connects.
    pub fn accept(&self) -> Result<Request<Link>> {
        Event::create(|out| unsafe { sys::keel_listener_accept(self.as_raw(), out) }).map(Request::new)
    }

    /// Frees the address, fails unfinished accepts, and aborts the links that nobody accepted.
    pub fn close(&self) -> Result<()> {
        call(|| unsafe { sys::keel_listener_close(self.as_raw()) })
    }
}
