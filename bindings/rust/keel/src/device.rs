//! Devices.

use std::os::raw::c_void;
use std::time::Duration;

use crate::attr::with_options;
use crate::callback::{self, Permit};
use crate::ffi::{self, call};
use crate::handle::Handle;
use crate::{sys, Facts, Options, Result};

/// Describes every driver, working or not: see [`sys::keel_driver_list`].
pub fn drivers() -> Result<Facts> {
    Facts::ask(|out| unsafe { sys::keel_driver_list(out) })
}

/// Your context on a processor. Contexts on one processor share its threads, and can use each other's tensors.
#[derive(Clone, Debug)]
pub struct Device {
    handle: Handle<sys::keel_device>,
    is_host: bool,
}
as_raw!(Device, keel_device);

impl Device {
    /// Opens "host", "auto", or a name such as "cuda:0". [`sys::keel_device_open`] lists the options.
    pub fn open(name: &str, options: Options) -> Result<Self> {
        let name = ffi::text("name", name)?;
        Self::new(with_options(options, |options, count| {
            ffi::create(|out| unsafe { sys::keel_device_open(name.as_ptr(), options, count, out) })
        })?)
    }

    /// Adds a reference to a context that other code opened.
    ///
    /// # Safety
    /// `raw` is a live handle, of the copy of Keel that this crate uses.
    pub unsafe fn from_raw(raw: *mut sys::keel_device) -> Result<Self> {
        sys::load()?;
        Self::new(Handle::retain(raw))
    }

    pub(crate) fn new(handle: Handle<sys::keel_device>) -> Result<Self> {
        let mut device = Self { handle, is_host: false };
        device.is_host = device.facts()?.text("driver")? == "host";
        Ok(device)
    }

    /// Whether it is the CPU, whose tensors can be borrowed and whose operators take slices.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.is_host
    }

    /// Changes its priority, budget or policy: see [`sys::keel_device_configure`].
    pub fn configure(&self, options: Options) -> Result<()> {
        with_options(options, |options, count| {
            call(|| unsafe { sys::keel_device_configure(self.as_raw(), options, count) })
        })
    }

    /// Describes it: see [`sys::keel_device_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_device_facts(self.as_raw(), out) })
    }

    /// Says what its profiler can do: see [`sys::keel_device_profiler_features`].
    pub fn profiler_features(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_device_profiler_features(self.as_raw(), out) })
    }

    /// Whether it can use the memory of `peer`, at once or after [`enable_peer`](Self::enable_peer).
    pub fn can_access_peer(&self, peer: &Device) -> Result<bool> {
        Ok(ffi::get(|out| unsafe { sys::keel_device_can_access_peer(self.as_raw(), peer.as_raw(), out) })? != 0)
    }

    /// Lets its operators and copies take tensors of `peer`.
    pub fn enable_peer(&self, peer: &Device) -> Result<()> {
        call(|| unsafe { sys::keel_device_enable_peer(self.as_raw(), peer.as_raw()) })
    }

    /// Lets Ctrl-C end its calls that take no timeout. A thread that is in one asks `should_stop` four times a second,
    /// and the call then gives [`Cancelled`](crate::Status::Cancelled). So does a panic there. It may not call Keel.
    pub fn set_interrupt<F: Fn() -> bool + Send + Sync + 'static>(&self, should_stop: F) -> Result<()> {
        unsafe extern "C" fn ask<F: Fn() -> bool>(user: *mut c_void) -> i32 {
            let (should_stop, mut stops) = (&*user.cast::<F>(), true);
            callback::shield_quietly(Permit::Nothing, || stops = should_stop());
            stops.into()
        }
        callback::give(should_stop, |user, release| {
            call(|| unsafe { sys::keel_device_set_interrupt(self.as_raw(), Some(ask::<F>), release, user.cast()) })
        })
    }

    /// Undoes [`set_interrupt`](Self::set_interrupt).
    pub fn clear_interrupt(&self) -> Result<()> {
        call(|| unsafe { sys::keel_device_set_interrupt(self.as_raw(), None, None, std::ptr::null_mut()) })
    }

    /// Waits for all that has been submitted to its queues.
    pub fn synchronize(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_device_synchronize(self.as_raw(), ffi::nanoseconds(timeout)) })
    }

    /// Cancels its commands, and waits until they and their callbacks have ended. A plugin calls this before it is
    /// unloaded. Otherwise a context closes by itself, once nothing refers to it.
    pub fn close(&self, timeout: impl Into<Option<Duration>>) -> Result<()> {
        call(|| unsafe { sys::keel_device_close(self.as_raw(), ffi::nanoseconds(timeout)) })
    }
}
