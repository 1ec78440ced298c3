//! Tensors and events shared between processes of one user on one machine.

use std::time::Duration;

use crate::access::Claim;
use crate::attr::with_options;
use crate::ffi::{self, call, nanoseconds};
use crate::handle::Handle;
use crate::{sys, tensor, DType, Device, Event, Facts, Options, Result, Tensor};

/// An offer of a tensor or an event to other processes. Dropping it withdraws the token, and leaves imports alone.
///
/// Every export takes the option `pids`, the processes that may import.
#[derive(Clone, Debug)]
pub struct Share {
    handle: Handle<sys::keel_share>,
    token: String,
}
as_raw!(Share, keel_share);

impl Share {
    fn create<T>(
        export: unsafe extern "C" fn(*mut T, *const sys::keel_attr, usize, *mut *mut sys::keel_share) -> i32,
        object: *mut T,
        options: Options,
    ) -> Result<Self> {
        let handle =
            with_options(options, |options, count| ffi::create(|out| unsafe { export(object, options, count, out) }))?;
        let token = ffi::get_pointer(|out| unsafe { sys::keel_share_token(handle.raw(), out) })?;
        Ok(Self { token: unsafe { ffi::owned_text(token) }, handle })
    }

    /// A short line of ASCII, which reaches the importer by any means.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Describes it: see [`sys::keel_share_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_share_facts(self.as_raw(), out) })
    }

    /// Refuses imports from now on.
    pub fn revoke(&self) -> Result<()> {
        call(|| unsafe { sys::keel_share_revoke(self.as_raw()) })
    }
}

impl Tensor {
    /// Allocates a dense tensor of zeros that can be exported.
    pub fn shareable(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::zeros_with(device, dtype, shape, &[("shareable", true.into())])
    }

    /// Offers all of a [`shareable`](Self::shareable) tensor's storage to be read, once the commands that write it have
    /// ended. From then on nothing can write it, here or there.
    pub fn export_frozen(&self, options: Options) -> Result<Share> {
        let options = [options, &[("read_only", true.into())]].concat();
        tensor::freezing([self], || Share::create(sys::keel_tensor_export, self.as_raw(), &options))
    }

    /// Offers all of its storage, and lets both sides go on using it. From then on it cannot be borrowed.
    /// [`sys::keel_tensor_export`] lists the options.
    ///
    /// # Safety
    /// No process writes elements while another uses them. Nothing orders the two but what you arrange, such as a
    /// shared event or a message.
    pub unsafe fn export(&self, options: Options) -> Result<Share> {
        if self.is_read_only() {
            let options: Vec<_> = options.iter().filter(|option| option.0 != "read_only").cloned().collect();
            return self.export_frozen(&options);
        }
        let export = || Share::create(sys::keel_tensor_export, self.as_raw(), options);
        if self.storage().is_shared() {
            return export();
        }
        // A claim to write shows that nothing is borrowed.
        let accesses = [self.writing().everywhere()];
        // Unfinished commands go on: an event that is exported next can tell the importer of their end.
        let _claim = Claim::after(&accesses, None)?;
        let share = export()?;
        self.storage().share();
        Ok(share)
    }

    /// Makes a tensor of another process's memory. It cannot be borrowed, and stays valid whatever the exporter does.
    ///
    /// # Safety
    /// As for [`export`](Self::export). That always holds if the token is from [`export_frozen`](Self::export_frozen).
    pub unsafe fn import(device: &Device, token: &str, timeout: impl Into<Option<Duration>>) -> Result<Self> {
        let (token, timeout) = (ffi::text("token", token)?, nanoseconds(timeout));
        let handle = ffi::create(|out| sys::keel_tensor_import(device.as_raw(), token.as_ptr(), timeout, out))?;
        Self::of_shared_storage(handle, device.is_host())
    }

    pub(crate) fn of_shared_storage(handle: Handle<sys::keel_tensor>, on_host: bool) -> Result<Self> {
        let tensor = Self::first_of_storage(handle, on_host)?;
        tensor.storage().share();
        Ok(tensor)
    }
}

impl Event {
    /// Offers it to other processes. It may have ended.
    pub fn export(&self, options: Options) -> Result<Share> {
        Share::create(sys::keel_event_export, self.as_raw(), options)
    }

    /// Makes an event that ends when the exported one does, or when its process is lost.
    pub fn import(token: &str, timeout: impl Into<Option<Duration>>) -> Result<Self> {
        let token = ffi::text("token", token)?;
        Self::create(|out| unsafe { sys::keel_event_import(token.as_ptr(), nanoseconds(timeout), out) })
    }
}
