//! Keel runs transformer operators on CPUs and accelerators, lets urgent work interrupt long work, and shares tensors
//! between processes. This is its safe interface, and `docs/rust.md` is the guide.
//!
//! ```
//! use keel::{ops, DType, Device, Now, Tensor};
//!
//! let host = Device::open("host", &[])?;
//! let x = Tensor::from_vec(&host, vec![1.0f32, 1.0, 0.0, 0.0], &[2, 2])?;
//! let y = Tensor::zeros(&host, DType::F32, &[2, 2])?;
//! ops::Softmax::new().prepare(&host)?.tensors(&x, &y).run(Now)?;
//! assert_eq!(y.to_vec::<f32>()?, [0.5; 4]);
//! # Ok::<(), keel::Error>(())
//! ```
//!
//! - Handles are reference-counted: a clone is the same object. They are `Send` and `Sync`.
//! - Options are lists of names and [`Attr`]s, such as `&[("threads", 1.into())]`. The C function that a method names
//!   lists its options and failures: see [`sys`].
//! - A timeout is a [`Duration`](std::time::Duration), or `None` for no limit.
//! - A call that ends in a [`When`] runs [`Now`], or goes into a [`Queue`] and gives an [`Event`].

// An `unsafe` block with no comment calls C with live handles, and with pointers that are only read during the call.
#![warn(missing_docs, missing_debug_implementations)]

#[macro_use]
mod handle;

mod access;
mod attr;
mod borrow;
mod callback;
mod command;
pub mod custom;
mod device;
pub mod domain;
mod dtype;
mod error;
mod event;
mod facts;
mod ffi;
mod graph;
mod group;
mod heap;
mod ledger;
mod link;
mod listener;
mod logger;
#[cfg(doctest)]
mod must_not_compile;
mod op;
pub mod ops;
pub mod profile;
mod queue;
mod reactor;
mod request;
mod schema;
mod share;
mod slice;
mod tensor;
mod watch;

pub use attr::{Attr, Options};
pub use borrow::{Ref, RefMut};
pub use command::{Now, When};
pub use device::{drivers, Device};
pub use dtype::{Bf16, Bool, DType, Element, TensorType, F16};
pub use error::{Error, Result, Status};
pub use event::Event;
pub use facts::Facts;
pub use graph::{Graph, Target, Value};
pub use group::Group;
pub use heap::{Atomic, Comparison, Heap, Signal};
pub use keel_sys as sys;
pub use link::{transports, Envelope, Link, Message, Piece, Region, Tags};
pub use listener::Listener;
pub use logger::{Level, Logger};
pub use op::Op;
pub use queue::{Queue, Turn};
pub use request::{Outcome, Request};
pub use schema::{AttrSpec, Port, Schema};
pub use share::Share;
pub use slice::{Input, Output};
pub use tensor::Tensor;
pub use watch::Watch;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/rust.md")]
mod guide {}

/// The library's major, minor and patch numbers. With the feature `load`, this tells whether it can be loaded.
pub fn version() -> Result<(u32, u32, u32)> {
    sys::load()?;
    let packed = unsafe { sys::keel_version() };
    Ok((packed / 1_000_000, packed / 1000 % 1000, packed % 1000))
}

/// The library's version as text, such as "1.0.0".
pub fn version_string() -> Result<String> {
    sys::load()?;
    Ok(unsafe { ffi::owned_text(sys::keel_version_string()) })
}
