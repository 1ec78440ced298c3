//! Graphs and model files.

use std::ops::RangeBounds;
use std::os::raw::c_char;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::attr::with_options;
use crate::ffi::{self, call, create, get, text};
use crate::handle::Handle;
use crate::{
    callback, sys, tensor, DType, Device, Error, Facts, Op, Options, Result, Schema, Status, Tensor, TensorType,
};

/// A value of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(sys::keel_value);

impl Value {
    /// An absent input, or an output that was not wanted.
    pub const NONE: Self = Self(sys::KEEL_VALUE_NONE);
}

/// Where a node's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Into a new value, in memory that Keel plans.
    New,
    /// Nowhere.
    None,
    /// Into some state, an earlier node's result or a view of either, of which this makes a new version.
    Update(Value),
}

/// Nodes over values that are assigned once. It belongs to no device until it is compiled.
///
/// A shape is text such as "tokens 9 64", in which a symbol takes its size from the tensors of each run.
#[derive(Clone, Debug)]
pub struct Graph {
    handle: Handle<sys::keel_graph>,
    /// Its schema goes when it gains a port, so none is added while that is being copied.
    ports: Arc<Mutex<()>>,
}
as_raw!(Graph, keel_graph);

type AddPort =
    unsafe extern "C" fn(*mut sys::keel_graph, *const c_char, sys::keel_dtype, *const c_char, *mut i32) -> i32;

impl Graph {
    /// Creates an empty graph.
    pub fn new() -> Result<Self> {
        create(|out| unsafe { sys::keel_graph_create(out) }).map(Self::from_handle)
    }

    /// Reads a `.keel` file into memory, which is freed with the graph. `device` may be any.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let about_file =
            |status, reason: String| Error::new(status, format!("'{}': {reason}", path.as_ref().display()));
        let contents = std::fs::read(&path).map_err(|error| about_file(Status::IoError, error.to_string()))?;
        Self::from_bytes(device, contents).map_err(|error| about_file(error.status(), error.to_string()))
    }

    /// Maps a `.keel` file. Compiling then gives its pages back as it goes, so that the weights are held only once.
    ///
    /// # Safety
    /// The file is not written over and does not shrink while the graph, or a constant taken from it, lives. Renaming
    /// another file over it, as [`save`](Self::save) does, is safe.
    pub unsafe fn map(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = ffi::path(path.as_ref())?;
        create(|out| sys::keel_graph_load(device.as_raw(), path.as_ptr(), std::ptr::null(), 0, out))
            .map(Self::from_handle)
    }

    /// Loads a file's contents without a copy: a `Vec<u8>`, or the result of `include_bytes!` as a slice.
    pub fn from_bytes(device: &Device, contents: impl Into<std::borrow::Cow<'static, [u8]>>) -> Result<Self> {
        let contents = contents.into();
        let (first, bytes, no_options) = (contents.as_ptr().cast(), contents.len(), std::ptr::null());
        // SAFETY: the bytes stay where they are when their owner moves, and nothing else can reach it.
        callback::give(contents, |user, release| {
            create(|out| unsafe {
                sys::keel_graph_load_memory(device.as_raw(), first, bytes, release, user.cast(), no_options, 0, out)
            })
        })
        .map(Self::from_handle)
    }

    fn from_handle(handle: Handle<sys::keel_graph>) -> Self {
        Self { handle, ports: Arc::default() }
    }

    /// Saves it as it stands. Whatever happens, `path` then has either its old contents or all of the new.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = ffi::path(path.as_ref())?;
        call(|| unsafe { sys::keel_graph_save(self.as_raw(), path.as_ptr(), std::ptr::null(), 0) })
    }

    /// Adds the next input.
    pub fn input(&self, name: &str, dtype: DType, shape: &str) -> Result<Value> {
        self.add_port(sys::keel_graph_input, name, dtype, shape)
    }

    /// Adds state: a tensor that each run is given after its outputs, and that nodes update in place.
    pub fn state(&self, name: &str, dtype: DType, shape: &str) -> Result<Value> {
        self.add_port(sys::keel_graph_state, name, dtype, shape)
    }

    fn add_port(&self, add: AddPort, name: &str, dtype: DType, shape: &str) -> Result<Value> {
        let (name, shape) = (text("name", name)?, text("shape", shape)?);
        value(|out| {
            let _ports = ffi::lock(&self.ports);
            unsafe { add(self.as_raw(), name.as_ptr(), dtype.code(), shape.as_ptr(), out) }
        })
    }

    /// Makes `value`, as it is at this point of the graph, the next output.
    pub fn output(&self, name: &str, value: Value) -> Result<()> {
        let name = text("name", name)?;
        call(|| {
            let _ports = ffi::lock(&self.ports);
            unsafe { sys::keel_graph_output(self.as_raw(), name.as_ptr(), value.0) }
        })
    }

    /// Adds a constant. From then on nothing can write any of the tensor's storage.
    pub fn constant(&self, name: &str, tensor: &Tensor) -> Result<Value> {
        let name = text("name", name)?;
        tensor::freezing([tensor], || {
            value(|out| unsafe { sys::keel_graph_constant(self.as_raw(), name.as_ptr(), tensor.as_raw(), out) })
        })
    }

    /// Adds a node that runs the operator `name`, and gives a value for each target. The types in
    /// [`ops`](crate::ops) do this for the built-in operators.
    pub fn node(&self, name: &str, attrs: Options, inputs: &[Value], targets: &[Target]) -> Result<Vec<Value>> {
        let name = text("name", name)?;
        add_step(attrs, targets, |attrs, count, targets, out| unsafe {
            let (graph, ins) = (self.as_raw(), inputs.as_ptr().cast());
            let (name, wanted) = (name.as_ptr(), targets.len());
            sys::keel_graph_node(graph, name, attrs, count, ins, inputs.len(), targets.as_ptr(), out, wanted)
        })
    }

    /// Adds all that `callee` does. There is a target for each of its outputs and then its state:
    /// see [`sys::keel_graph_call`].
    pub fn call(&self, callee: &Graph, options: Options, inputs: &[Value], targets: &[Target]) -> Result<Vec<Value>> {
        add_step(options, targets, |options, count, targets, out| unsafe {
            let (graph, ins) = (self.as_raw(), inputs.as_ptr().cast());
            let (callee, wanted) = (callee.as_raw(), targets.len());
            sys::keel_graph_call(graph, callee, options, count, ins, inputs.len(), targets.as_ptr(), out, wanted)
        })
    }

    /// Adds the same elements with another shape, in which one axis may be -1.
    pub fn reshape(&self, of: Value, shape: &str) -> Result<Value> {
        let shape = text("shape", shape)?;
        value(|out| unsafe { sys::keel_graph_reshape(self.as_raw(), of.0, shape.as_ptr(), out) })
    }

    /// Adds a view, as [`Tensor::slice`] makes one.
    pub fn slice(&self, of: Value, axis: i32, indices: impl RangeBounds<i64>) -> Result<Value> {
        let (start, end) = tensor::bounds(indices);
        self.slice_by(of, axis, start, end, 1)
    }

    /// Adds a view, as [`Tensor::slice_by`] makes one.
    pub fn slice_by(&self, of: Value, axis: i32, start: i64, end: i64, step: i64) -> Result<Value> {
        value(|out| unsafe { sys::keel_graph_slice(self.as_raw(), of.0, axis, start, end, step, out) })
    }

    /// Adds a view, as [`Tensor::permute`] makes one.
    pub fn permute(&self, of: Value, axes: &[i64]) -> Result<Value> {
        value(|out| unsafe { sys::keel_graph_permute(self.as_raw(), of.0, axes.as_ptr(), axes.len(), out) })
    }

    /// A value's type and shape.
    pub fn value_type(&self, of: Value) -> Result<TensorType> {
        present_type(|out| unsafe { sys::keel_graph_value_type(self.as_raw(), of.0, out) })
    }

    /// The type of an input, output or state, where `sizes` has those of some of the symbols.
    pub fn port_type(&self, name: &str, sizes: Options) -> Result<TensorType> {
        let name = text("name", name)?;
        with_options(sizes, |sizes, count| {
            present_type(|out| unsafe { sys::keel_graph_port_type(self.as_raw(), name.as_ptr(), sizes, count, out) })
        })
    }

    /// Describes the ports that compiling would give.
    pub fn schema(&self) -> Result<Schema> {
        let mut ports = None;
        let raw = ffi::get_pointer(|out| {
            ports = Some(ffi::lock(&self.ports));
            unsafe { sys::keel_graph_schema(self.as_raw(), out) }
        })?;
        // SAFETY: the lock is still held.
        Ok(unsafe { Schema::from_c(raw) })
    }

    /// Adds or replaces named values, which are saved with it.
    pub fn set_metadata(&self, values: Options) -> Result<()> {
        with_options(values, |values, count| {
            call(|| unsafe { sys::keel_graph_set_metadata(self.as_raw(), values, count) })
        })
    }

    /// Its metadata, sorted by name.
    pub fn metadata(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_graph_metadata(self.as_raw(), out) })
    }

    /// The first constant called `name`.
    pub fn find_constant(&self, name: &str) -> Result<Tensor> {
        let name = text("name", name)?;
        let handle = create(|out| unsafe { sys::keel_graph_find_constant(self.as_raw(), name.as_ptr(), out) })?;
        let constant = Tensor::on_any_device(handle)?;
        constant.storage().freeze();
        Ok(constant)
    }

    /// Describes its contents: see [`sys::keel_graph_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_graph_facts(self.as_raw(), out) })
    }

    /// Compiles it into an operator, which does not depend on it afterwards. [`sys::keel_graph_compile`] lists the
    /// options.
    pub fn compile(&self, device: &Device, options: Options) -> Result<Op> {
        with_options(options, |options, count| {
            Op::create(device, |out| unsafe {
                sys::keel_graph_compile(self.as_raw(), device.as_raw(), options, count, out)
            })
        })
    }
}

fn value(function: impl FnOnce(*mut sys::keel_value) -> sys::keel_status) -> Result<Value> {
    get(function).map(Value)
}

fn present_type(function: impl FnOnce(*mut sys::keel_tensor_type) -> sys::keel_status) -> Result<TensorType> {
    TensorType::from_c(&get(function)?).ok_or_else(|| Error::argument("the value is absent"))
}

fn add_step(
    attrs: Options,
    targets: &[Target],
    add: impl FnOnce(*const sys::keel_attr, usize, &[sys::keel_value], *mut sys::keel_value) -> sys::keel_status,
) -> Result<Vec<Value>> {
    let to_c = |target: &Target| match target {
        Target::New => sys::KEEL_VALUE_NEW,
        Target::None => sys::KEEL_VALUE_NONE,
        Target::Update(value) => value.0,
    };
    let (targets, mut values) = (targets.iter().map(to_c).collect::<Vec<_>>(), vec![Value::NONE; targets.len()]);
    with_options(attrs, |attrs, count| call(|| add(attrs, count, &targets, values.as_mut_ptr().cast())))?;
    Ok(values)
}
