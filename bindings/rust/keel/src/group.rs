//! Ranks that work together.

use std::os::raw::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use crate::attr::with_options;
use crate::ffi::{self, call, nanoseconds, narrow};
use crate::handle::Handle;
use crate::{command, sys, Device, Facts, Options, Result, When};

/// Ranks, each usually a process, that run collectives together.
///
/// Every rank runs the same collectives in the same order, and making or splitting a group is one. Collectives are
/// operators: see `prepare_for` in [`ops::AllReduce`](crate::ops::AllReduce). Every way of making a group takes the
/// option `timeout_ns`, which is how long a collective waits without hearing from a rank.
#[derive(Clone, Debug)]
pub struct Group {
    handle: Handle<sys::keel_group>,
    device: Device,
    rank: usize,
    size: usize,
}
as_raw!(Group, keel_group);

impl Group {
    /// Waits until ranks 0 to `size - 1` of this user have all come to `name` on this machine.
    pub fn join(
        device: &Device,
        name: &str,
        rank: usize,
        size: usize,
        options: Options,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Self> {
        let (name, rank, size) = (ffi::text("name", name)?, narrow("rank", rank)?, narrow("size", size)?);
        Self::create(device, options, |options, count, out| unsafe {
            sys::keel_group_join(device.as_raw(), name.as_ptr(), rank, size, options, count, nanoseconds(timeout), out)
        })
    }

    /// Makes a group of all the processes that `keel run -n`, `mpirun` or `srun` started, or else of this one alone.
    pub fn world(device: &Device, options: Options, timeout: impl Into<Option<Duration>>) -> Result<Self> {
        Self::create(device, options, |options, count, out| unsafe {
            sys::keel_group_world(device.as_raw(), options, count, nanoseconds(timeout), out)
        })
    }

    /// Makes a group with the ranks of an MPI communicator.
    ///
    /// # Safety
    /// `communicator` points to a live `MPI_Comm`, and the rules of [`sys::keel_group_adopt_mpi`] are kept.
    pub unsafe fn adopt_mpi(
        device: &Device,
        communicator: *const c_void,
        options: Options,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Self> {
        Self::create(device, options, |options, count, out| {
            sys::keel_group_adopt_mpi(device.as_raw(), communicator, options, count, nanoseconds(timeout), out)
        })
    }

    /// The same for a Fortran handle.
    ///
    /// # Safety
    /// As for [`adopt_mpi`](Self::adopt_mpi).
    pub unsafe fn adopt_mpi_fortran(
        device: &Device,
        communicator: i32,
        options: Options,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Self> {
        Self::create(device, options, |options, count, out| {
            sys::keel_group_adopt_mpi_fortran(device.as_raw(), communicator, options, count, nanoseconds(timeout), out)
        })
    }

    fn create(
        device: &Device,
        options: Options,
        function: impl FnOnce(*const sys::keel_attr, usize, *mut *mut sys::keel_group) -> sys::keel_status,
    ) -> Result<Self> {
        Self::new(with_options(options, |options, count| ffi::create(|out| function(options, count, out)))?, device)
    }

    fn new(handle: Handle<sys::keel_group>, device: &Device) -> Result<Self> {
        let rank = ffi::get(|out| unsafe { sys::keel_group_rank(handle.raw(), out) })? as usize;
        let size = ffi::get(|out| unsafe { sys::keel_group_size(handle.raw(), out) })? as usize;
        Ok(Self { handle, device: device.clone(), rank, size })
    }

    /// Makes a group of the ranks that give the same `color`, ordered by `key`. A rank that gives `None` joins none.
    pub fn split(&self, color: Option<usize>, key: i32) -> Result<Option<Self>> {
        let (color, mut part) = (color.map_or(Ok(sys::KEEL_NO_COLOR), |color| narrow("color", color))?, null_mut());
        call(|| unsafe { sys::keel_group_split(self.as_raw(), color, key, &mut part) })?;
        // SAFETY: the reference is ours.
        unsafe { Handle::adopt(part) }.map(|handle| Self::new(handle, &self.device)).transpose()
    }

    /// Makes a group of the ranks that share this one's machine.
    pub fn split_by_machine(&self) -> Result<Self> {
        Self::new(ffi::create(|out| unsafe { sys::keel_group_split_by_machine(self.as_raw(), out) })?, &self.device)
    }

    /// This rank, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The context that it was made with.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Describes it: see [`sys::keel_group_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_group_facts(self.as_raw(), out) })
    }

    /// Ends once every rank has come to it.
    pub fn barrier<W: When>(&self, when: W) -> Result<W::Output> {
        command::run(when, &[], &mut |queue, out| unsafe { sys::keel_group_barrier(self.as_raw(), queue, out) })
    }

    /// Fails the group on every rank, which ends its waits. `reason` goes into their messages.
    pub fn abort(&self, reason: &str) -> Result<()> {
        let reason = ffi::text("reason", reason)?;
        call(|| unsafe { sys::keel_group_abort(self.as_raw(), reason.as_ptr()) })
    }
}
