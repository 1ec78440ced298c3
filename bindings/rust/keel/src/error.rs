//! Failures.

use std::fmt;

use crate::{ffi, sys};

/// What Keel's calls return.
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! statuses {
    ($($(#[$doc:meta])* $name:ident = $code:ident,)*) => {
        /// The kind of an [`Error`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Status {
            $($(#[$doc])* $name,)*
            /// A code from a later version of the library.
            Other(i32),
        }

        impl Status {
            /// The failure that a `keel_status` stands for, or `None` for success.
            pub fn from_code(code: sys::keel_status) -> Option<Self> {
                match code {
                    sys::KEEL_OK => None,
                    $(sys::$code => Some(Self::$name),)*
                    _ => Some(Self::Other(code)),
                }
            }

            /// Its `keel_status`, which is never that of success.
            pub fn code(self) -> sys::keel_status {
                match self {
                    $(Self::$name => sys::$code,)*
                    Self::Other(sys::KEEL_OK) => sys::KEEL_INTERNAL,
                    Self::Other(code) => code,
                }
            }
        }
    };
}

statuses! {
    /// An argument is wrong in itself or does not fit the others.
    InvalidArgument = KEEL_INVALID_ARGUMENT,
    /// Nothing has this name.
    NotFound = KEEL_NOT_FOUND,
    /// The request is valid, and this device cannot do it.
    Unsupported = KEEL_UNSUPPORTED,
    /// Memory or threads ran out.
    OutOfMemory = KEEL_OUT_OF_MEMORY,
    /// A command met a bad index or length in a tensor.
    OutOfRange = KEEL_OUT_OF_RANGE,
    /// The request is past one of Keel's stated limits.
    LimitExceeded = KEEL_LIMIT_EXCEEDED,
    /// The wait ended. The work goes on.
    Timeout = KEEL_TIMEOUT,
    /// The queue is full, or a call that does not wait would have to.
    WouldBlock = KEEL_WOULD_BLOCK,
    /// The command, or one that it waited for, was cancelled.
    Cancelled = KEEL_CANCELLED,
    /// The device or link is closed, or belongs to the parent of this forked process.
    Closed = KEEL_CLOSED,
    /// The call is not allowed now or from this thread, as when a tensor is borrowed.
    InvalidState = KEEL_INVALID_STATE,
    /// Keel, a driver or a vendor's library could not be loaded.
    Unavailable = KEEL_UNAVAILABLE,
    /// The device or its runtime failed.
    DeviceError = KEEL_DEVICE_ERROR,
    /// A file could not be used.
    IoError = KEEL_IO_ERROR,
    /// A panic in a callback, or a bug in Keel or in a driver.
    Internal = KEEL_INTERNAL,
    /// Another user's, or not meant for this process, or revoked.
    PermissionDenied = KEEL_PERMISSION_DENIED,
    /// The other side has finished, and all that it sent has been received.
    PeerClosed = KEEL_PEER_CLOSED,
    /// The other side died, aborted or cannot be reached.
    PeerLost = KEEL_PEER_LOST,
    /// What another process wrote makes no sense, or is of another version.
    ProtocolError = KEEL_PROTOCOL_ERROR,
    /// A message does not fit the memory offered, and is still there.
    TooSmall = KEEL_TOO_SMALL,
}

impl fmt::Display for Status {
    /// Its name in C, such as `KEEL_TIMEOUT`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match sys::load() {
            Ok(()) => formatter.write_str(&unsafe { ffi::owned_text(sys::keel_status_name(self.code())) }),
            Err(_) => fmt::Debug::fmt(self, formatter),
        }
    }
}

/// A failure, with a message that names the argument, what was expected and what came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    status: Status,
    message: String,
}

impl Error {
    /// Makes one, for a callback or an operator of your own to return.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// Its kind.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Its explanation.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(Status::InvalidArgument, message)
    }

    pub(crate) fn state(message: impl Into<String>) -> Self {
        Self::new(Status::InvalidState, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<sys::LoadError> for Error {
    fn from(error: sys::LoadError) -> Self {
        Self::new(Status::Unavailable, error.to_string())
    }
}
