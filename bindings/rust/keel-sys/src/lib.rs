//! Keel's C API, as `<keel/keel.h>` declares it. Most programs want the safe crate, `keel`.
//!
//! By default the library is linked, and found through pkg-config. With the feature `load` it is opened when the
//! program runs. The functions are the same either way, and so is [`load`].

#![allow(non_camel_case_types)]

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("Keel needs 64-bit Linux");

macro_rules! opaque_types {
    ($($name:ident,)*) => {$(
        /// An object of Keel's, which is only ever behind a pointer.
        #[repr(C)]
        pub struct $name {
            _bytes: [u8; 0],
            _foreign: std::marker::PhantomData<(*mut u8, std::marker::PhantomPinned)>,
        }
    )*};
}

macro_rules! zeros_by_default {
    ($name:ident) => {
        impl Default for $name {
            /// All zeros. That includes `size`, if there is one.
            fn default() -> Self {
                // SAFETY: every field is a number, a raw pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

#[macro_use]
#[cfg_attr(feature = "load", path = "loaded.rs")]
#[cfg_attr(not(feature = "load"), path = "linked.rs")]
mod library;
#[rustfmt::skip]
#[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
mod generated;

pub use generated::*;
pub use library::*;

/// Why the library could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError(String);

impl std::fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for LoadError {}
