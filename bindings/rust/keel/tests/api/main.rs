//! The safe crate as a user meets it. These are one program, since each takes a while to link.

mod callbacks;
mod coverage;
mod custom;
mod devices;
mod futures;
mod graphs;
mod groups;
mod links;
mod operators;
mod profiling;
mod queues;
mod sharing;
mod soundness;
mod support;
mod tensors;
