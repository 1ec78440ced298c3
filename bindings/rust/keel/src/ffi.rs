//! Calling C, and converting arguments and results.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::os::raw::c_char;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::callback::{self, Permit};
use crate::handle::{Handle, Kind};
use crate::{sys, Error, Result, Status};

/// Makes a call, if this thread may and the library is there.
#[inline]
pub(crate) fn call(function: impl FnOnce() -> sys::keel_status) -> Result<()> {
    call_under(Permit::Everything, function)
}

#[inline]
pub(crate) fn call_under(permit: Permit, function: impl FnOnce() -> sys::keel_status) -> Result<()> {
    admit(permit)?;
    check(function())
}

/// Makes a call that gives a value.
pub(crate) fn get<T: Default>(function: impl FnOnce(*mut T) -> sys::keel_status) -> Result<T> {
    let mut value = T::default();
    call(|| function(&mut value))?;
    Ok(value)
}

/// Makes a call that gives a pointer.
pub(crate) fn get_pointer<T>(function: impl FnOnce(*mut *const T) -> sys::keel_status) -> Result<*const T> {
    let mut pointer = std::ptr::null();
    call(|| function(&mut pointer))?;
    Ok(pointer)
}

/// Makes a call that gives a new reference.
pub(crate) fn create<T: Kind>(function: impl FnOnce(*mut *mut T) -> sys::keel_status) -> Result<Handle<T>> {
    create_under(Permit::Everything, function)
}

pub(crate) fn create_under<T: Kind>(
    permit: Permit,
    function: impl FnOnce(*mut *mut T) -> sys::keel_status,
) -> Result<Handle<T>> {
    let mut raw = null_mut();
    call_under(permit, || function(&mut raw))?;
    // SAFETY: the reference is ours.
    unsafe { Handle::adopt(raw) }.ok_or_else(|| Error::new(Status::Internal, "the call gave no handle"))
}

fn admit(permit: Permit) -> Result<()> {
    if !callback::permits(permit) {
        return Err(Error::state("this kind of callback may not make this call to Keel"));
    }
    Ok(sys::load()?)
}

fn check(code: sys::keel_status) -> Result<()> {
    match Status::from_code(code) {
        None => Ok(()),
        Some(status) => Err(Error::new(status, unsafe { owned_text(sys::keel_last_error()) })),
    }
}

/// Leaves the message of a callback's error with C, and gives the status for the callback to return.
pub(crate) unsafe fn report(
    error: &Error,
    function: unsafe extern "C" fn(sys::keel_status, *const c_char) -> sys::keel_status,
) -> sys::keel_status {
    let message = CString::new(error.message().replace('\0', " ")).unwrap_or_default();
    function(error.status().code(), message.as_ptr())
}

pub(crate) fn text(argument: &str, value: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(value.as_ref()).map_err(|_| Error::argument(format!("{argument}: expected text with no NUL in it")))
}

pub(crate) fn path(value: &Path) -> Result<CString> {
    text("path", value.as_os_str().as_bytes())
}

pub(crate) unsafe fn owned_text(text: *const c_char) -> String {
    CStr::from_ptr(text).to_string_lossy().into_owned()
}

/// C's array, which may be NULL if it is empty.
pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    std::slice::from_raw_parts(first, count)
}

/// One that is too long to count in nanoseconds is no limit.
pub(crate) fn nanoseconds(timeout: impl Into<Option<Duration>>) -> i64 {
    timeout.into().and_then(|timeout| timeout.as_nanos().try_into().ok()).unwrap_or(sys::KEEL_FOREVER)
}

/// Sizes as C takes them. One that is past `i64::MAX` looks negative there, and is refused.
pub(crate) fn sizes(values: &[usize]) -> *const i64 {
    values.as_ptr().cast()
}

/// Converts a number that Keel checks further.
pub(crate) fn narrow<T: TryFrom<usize>>(argument: &str, value: usize) -> Result<T> {
    T::try_from(value).map_err(|_| Error::argument(format!("{argument}: {value} is too large")))
}

/// No panic can leave what this crate locks half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An array of ports, which stays off the heap for as many as `keel_op_call` does.
pub(crate) struct Ports<T> {
    inline: [MaybeUninit<T>; 32],
    count: usize,
    spilt: Vec<T>,
}

impl<T: Copy> Ports<T> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { inline: [MaybeUninit::uninit(); 32], count: 0, spilt: Vec::new() }
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if self.count < self.inline.len() {
            self.inline[self.count].write(item);
            self.count += 1;
            return;
        }
        if self.spilt.is_empty() {
            self.spilt = self.to_vec();
        }
        self.spilt.push(item);
    }
}

impl<T> std::ops::Deref for Ports<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        if self.spilt.is_empty() {
            // SAFETY: `push` has written so many.
            unsafe { std::slice::from_raw_parts(self.inline.as_ptr().cast(), self.count) }
        } else {
            &self.spilt
        }
    }
}

/// Leaves off absent ports at the end, which an older library may not have.
pub(crate) fn without_absent_tail<T>(ports: &[T], is_absent: impl Fn(&T) -> bool) -> &[T] {
    &ports[..ports.iter().rposition(|port| !is_absent(port)).map_or(0, |last| last + 1)]
}
