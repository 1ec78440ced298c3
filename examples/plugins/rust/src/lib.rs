//! A plugin in Rust that uses Keel. `../effect.h` is what the host asks of it.

use std::ffi::{c_char, c_int};
use std::slice;

use keel::ops::{Prepared, RmsNorm};
use keel::{Device, Input, Output, Tensor};

const WIDTH: usize = 4;

struct State {
    device: Device,
    norm: Prepared<RmsNorm>,
}

/// A guest reports a failure, and never exits.
fn reported<T>(result: keel::Result<T>) -> Option<T> {
    result.map_err(|error| eprintln!("rms_norm: {error}")).ok()
}

extern "C" fn start() -> Option<Box<State>> {
    let device = reported(Device::open("host", &[]))?;
    let gains = reported(Tensor::from_vec(&device, vec![1.0f32; WIDTH], &[WIDTH]))?;
    let norm = reported(RmsNorm::new().constant_weight(&gains).prepare(&device))?;
    Some(Box::new(State { device, norm }))
}

unsafe extern "C" fn process(state: &State, input: *const f32, output: *mut f32, rows: i64) -> c_int {
    let shape = [rows as usize, WIDTH];
    let count = shape[0] * WIDTH;
    // SAFETY: the host passes two separate frames of so many rows.
    let (x, y) = unsafe { (slice::from_raw_parts(input, count), slice::from_raw_parts_mut(output, count)) };
    reported(state.norm.slices(Input::new(x, &shape), None, Output::new(y, &shape)).call()).is_none().into()
}

extern "C" fn stop(state: Box<State>) {
    reported(state.device.close(None));
}

#[repr(C)]
struct Effect {
    name: *const c_char,
    start: extern "C" fn() -> Option<Box<State>>,
    process: unsafe extern "C" fn(&State, *const f32, *mut f32, i64) -> c_int,
    stop: extern "C" fn(Box<State>),
}

// SAFETY: `name` points to constant text.
unsafe impl Sync for Effect {}

#[export_name = "plugin_effect"]
static EFFECT: Effect = Effect { name: c"rms_norm, in Rust".as_ptr(), start, process, stop };
