//! Keel's messages.

use std::ffi::CStr;
use std::os::raw::{c_char, c_void};

use crate::callback::{self, Permit, Subscriber};
use crate::{ffi, sys, Result};

/// How grave a message is. The gravest compares least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(i32)]
#[non_exhaustive]
pub enum Level {
    /// A command failed.
    Error = sys::KEEL_LOG_ERROR,
    /// A driver or library could not be used.
    Warning = sys::KEEL_LOG_WARNING,
    /// A device opened or closed.
    Info = sys::KEEL_LOG_INFO,
    /// Plans and their memory.
    Debug = sys::KEEL_LOG_DEBUG,
}

/// A subscription to Keel's messages, which lasts until this and its clones are dropped.
#[derive(Clone, Debug)]
#[must_use = "it ends when it is dropped"]
pub struct Logger {
    _subscriber: Subscriber,
}

impl Logger {
    /// Sends each message of `level` or a graver one to `write`, from any thread. Calls to Keel from there are refused,
    /// and a panic loses only that message.
    pub fn new<F: Fn(Level, &str) + Send + Sync + 'static>(level: Level, write: F) -> Result<Self> {
        let subscriber = Subscriber::new(write, |user| {
            ffi::create(|out| unsafe { sys::keel_log_subscribe(level as i32, Some(deliver::<F>), user, out) })
        })?;
        Ok(Self { _subscriber: subscriber })
    }
}

unsafe extern "C" fn deliver<F: Fn(Level, &str)>(user: *mut c_void, code: i32, message: *const c_char) {
    let known = [Level::Error, Level::Warning, Level::Info].into_iter().find(|&level| level as i32 == code);
    let (write, level) = (&*user.cast::<F>(), known.unwrap_or(Level::Debug));
    callback::shield_quietly(Permit::Nothing, || write(level, &CStr::from_ptr(message).to_string_lossy()));
}
