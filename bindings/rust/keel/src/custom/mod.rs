//! Operators of your own: a schema, a shape rule and a tiled kernel, which runs on the host.
//!
//! Once registered, one is used by name like any other, alone or in graphs. Keel checks its arguments, spreads its
//! tiles over threads and preempts it between them. Calls to Keel from its functions are refused, and a panic in one
//! fails the command.

mod args;
mod tile;

use std::mem::size_of;
use std::os::raw::c_void;
use std::sync::Arc;

pub use args::{Args, Plan};
pub use tile::Tile;

use crate::callback::{self, Permit};
use crate::handle::Handle;
use crate::schema::REGISTERED_SCHEMAS;
use crate::{ffi, sys, Result, Schema, TensorType};

/// The code of an operator. Its functions are called from any thread, several at once.
pub trait Kernel: Send + Sync + 'static {
    /// Refuses inputs that do not fit, and completes `outputs` where their ports' patterns do not say everything.
    /// While a graph is built, a size that is known only at run time is -1: give -1 for what depends on it.
    fn shapes(&self, args: &Args, outputs: &mut [Option<TensorType>]) -> Result<()> {
        let _ = (args, outputs);
        Ok(())
    }

    /// Cuts up the work for these shapes. Aim for tiles of 10 to 100 microseconds.
    fn plan(&self, args: &Args) -> Result<Plan>;

    /// Does one tile. A failure fails the command.
    fn run(&self, tile: &Tile) -> Result<()>;
}

/// Makes an operator known to this process, until this and its clones are dropped. What uses it goes on working.
#[derive(Clone)]
#[must_use = "the operator is unknown again once this is dropped"]
pub struct Registration {
    handle: Option<Handle<sys::keel_registration>>,
    /// Keeps the kernel's destructor from running under the lock that the handle is released with.
    _kernel: Arc<Registered>,
}

struct Registered {
    kernel: Box<dyn Kernel>,
    loans: tile::Loans,
}

impl Registration {
    /// Registers `kernel` under the name in `schema`.
    pub fn new(schema: &Schema, kernel: impl Kernel) -> Result<Self> {
        let registered = Arc::new(Registered { kernel: Box::new(kernel), loans: tile::Loans::new() });
        let handle = schema.with_c(|schema| {
            callback::give(registered.clone(), |user, release| {
                let op = sys::keel_custom_op {
                    size: size_of::<sys::keel_custom_op>(),
                    flags: 0,
                    schema,
                    shape_rule: Some(shape_rule),
                    plan: Some(plan),
                    run_tile: Some(run_tile),
                    user: user.cast(),
                    release,
                };
                ffi::create(|out| unsafe { sys::keel_registration_create(&op, out) })
            })
        })?;
        Ok(Self { handle: Some(handle), _kernel: registered })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _schemas = callback::permits(Permit::Releasing).then(|| ffi::lock(&REGISTERED_SCHEMAS));
        self.handle = None;
    }
}

impl std::fmt::Debug for Registration {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Registration").field(&self.handle).finish()
    }
}

unsafe extern "C" fn shape_rule(raw: *const sys::keel_shape_args) -> sys::keel_status {
    let raw = &*raw;
    enter(raw.user, raw.report, |registered| {
        let count = (*raw.schema).output_count;
        let given = ffi::items(raw.outputs, count).to_vec();
        let mut outputs: Vec<_> = given.iter().map(TensorType::from_c).collect();
        registered.kernel.shapes(&Args::for_shapes(raw, &given), &mut outputs)?;
        for (index, output) in outputs.iter().enumerate() {
            *raw.outputs.add(index) = output.as_ref().map_or(Ok(Default::default()), TensorType::to_c)?;
        }
        Ok(())
    })
}

unsafe extern "C" fn plan(raw: *const sys::keel_kernel_args, tiling: *mut sys::keel_tiling) -> sys::keel_status {
    let raw = &*raw;
    enter(raw.user, raw.report, |registered| registered.kernel.plan(&Args::for_kernel(raw))?.write_to(&mut *tiling))
}

unsafe extern "C" fn run_tile(raw: *const sys::keel_kernel_args, phase: i64, index: i64) -> sys::keel_status {
    let raw = &*raw;
    enter(raw.user, raw.report, |registered| {
        tile::run(raw, phase as usize, index as usize, &registered.loans, &*registered.kernel)
    })
}

unsafe fn enter(
    user: *mut c_void,
    report: sys::keel_report_fn,
    body: impl FnOnce(&Registered) -> Result<()>,
) -> sys::keel_status {
    let registered = &*user.cast::<Arc<Registered>>();
    match (callback::shield(Permit::Nothing, || body(registered)), report) {
        (Ok(()), _) => sys::KEEL_OK,
        (Err(error), Some(report)) => ffi::report(&error, report),
        (Err(error), None) => error.status().code(),
    }
}
