//! Prepared operators.

use std::ptr::{null, null_mut};

use crate::access::Access;
use crate::attr::with_options;
use crate::ffi::{self, call, without_absent_tail, Ports};
use crate::handle::Handle;
use crate::slice::Source;
use crate::{command, sys, tensor, Attr, Device, Error, Facts, Now, Options, Queue, Result, Schema};
use crate::{Input, Output, Status, Tensor, TensorType, When};

/// An operator or a compiled graph, prepared for one device. Many threads and queues can run it at once.
///
/// Inputs and outputs go in schema order. An absent one is `None`, and absent ones at the end may be left off.
/// [`ops`](crate::ops) has a typed wrapper for each built-in operator.
#[derive(Clone, Debug)]
pub struct Op {
    handle: Handle<sys::keel_op>,
    device: Device,
}
as_raw!(Op, keel_op);

impl Op {
    /// Prepares the operator `name`.
    ///
    /// A tensor among `attrs` that is named after an input becomes a constant, which runs then leave absent. The driver
    /// may go on reading it, so from then on nothing can write any of its storage.
    pub fn new(device: &Device, name: &str, attrs: Options) -> Result<Self> {
        let name = ffi::text("name", name)?;
        let constants = attrs.iter().filter_map(|attr| if let Attr::Tensor(it) = &attr.1 { Some(it) } else { None });
        tensor::freezing(constants, || {
            with_options(attrs, |attrs, count| {
                Self::create(device, |out| unsafe {
                    sys::keel_op_create(device.as_raw(), name.as_ptr(), attrs, count, out)
                })
            })
        })
    }

    /// Adds a reference to an operator that other code prepared.
    ///
    /// # Safety
    /// `raw` is a live handle, of the copy of Keel that this crate uses. Nothing writes to its constants.
    pub unsafe fn from_raw(raw: *mut sys::keel_op) -> Result<Self> {
        let device = Device::new(ffi::create(|out| sys::keel_op_device(raw, out))?)?;
        Ok(Self { handle: Handle::retain(raw), device })
    }

    pub(crate) fn create(
        device: &Device,
        function: impl FnOnce(*mut *mut sys::keel_op) -> sys::keel_status,
    ) -> Result<Self> {
        Ok(Self { handle: ffi::create(function)?, device: device.clone() })
    }

    /// The context that it was prepared for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Describes its ports.
    pub fn schema(&self) -> Result<Schema> {
        let raw = ffi::get_pointer(|out| unsafe { sys::keel_op_schema(self.as_raw(), out) })?;
        // SAFETY: the schema lasts as long as the operator.
        Ok(unsafe { Schema::from_c(raw) })
    }

    /// Describes what the driver made of it: see [`sys::keel_op_facts`].
    pub fn facts(&self) -> Result<Facts> {
        Facts::ask(|out| unsafe { sys::keel_op_facts(self.as_raw(), out) })
    }

    /// Works out the outputs' types from the inputs'. Fill in those `outputs` that are updated in place. An optional one
    /// that these inputs cannot give becomes `None`.
    pub fn infer(&self, inputs: &[Option<TensorType>], outputs: &mut [Option<TensorType>]) -> Result<()> {
        let to_c = |types: &[Option<TensorType>]| -> Result<Vec<_>> {
            types.iter().map(|port| port.as_ref().map_or(Ok(Default::default()), TensorType::to_c)).collect()
        };
        let (ins, mut outs) = (to_c(inputs)?, to_c(outputs)?);
        call(|| unsafe { sys::keel_op_infer(self.as_raw(), ins.as_ptr(), ins.len(), outs.as_mut_ptr(), outs.len()) })?;
        outputs.iter_mut().zip(&outs).for_each(|(output, raw)| *output = TensorType::from_c(raw));
        Ok(())
    }

    /// Runs it as one command, which keeps the operator and the tensors alive.
    pub fn run<'a, W: When>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<&'a Tensor>>>,
        outputs: impl IntoIterator<Item = impl Into<Option<&'a Tensor>>>,
        when: W,
    ) -> Result<W::Output> {
        let (mut accesses, mut ins, mut outs) = (Ports::new(), Ports::new(), Ports::new());
        inputs.into_iter().for_each(|port| add_tensor(port.into(), Tensor::reading, &mut ins, &mut accesses));
        outputs.into_iter().for_each(|port| add_tensor(port.into(), Tensor::writing, &mut outs, &mut accesses));
        let (ins, outs) = (present(&ins), present(&outs));
        command::run(when, &accesses, &mut |queue, out| unsafe {
            sys::keel_op_run(self.as_raw(), ins.as_ptr(), ins.len(), outs.as_ptr(), outs.len(), queue, out)
        })
    }

    /// Runs it now into new tensors, one for each output up to the last that is required.
    pub fn apply<'a>(&self, inputs: impl IntoIterator<Item = impl Into<Option<&'a Tensor>>>) -> Result<Vec<Tensor>> {
        let inputs: Vec<_> = inputs.into_iter().map(Into::into).collect();
        let schema = self.schema()?;
        if let Some(port) = schema.outputs.iter().find(|port| port.is_in_place || port.is_variadic) {
            return Err(Error::argument(format!("{}: '{}' must be given, so use `run`", schema.name, port.name)));
        }
        let mut types = vec![None; without_absent_tail(&schema.outputs, |port| port.is_optional).len()];
        self.infer(&inputs.iter().map(|port| port.map(Tensor::tensor_type)).collect::<Vec<_>>(), &mut types)?;
        let mut outputs = Vec::new();
        for port in types {
            outputs.push(port.map(|it| Tensor::zeros(&self.device, it.dtype, &it.sizes()?)).transpose()?);
        }
        self.run(inputs, outputs.iter().map(Option::as_ref), Now)?;
        Ok(outputs.into_iter().flatten().collect())
    }

    /// Plans a run with tensors laid out like these and sets its workspace aside, without running it.
    pub fn reserve<'a>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<&'a Tensor>>>,
        outputs: impl IntoIterator<Item = impl Into<Option<&'a Tensor>>>,
        queue: Option<&Queue>,
    ) -> Result<()> {
        let ins: Vec<_> = inputs.into_iter().map(|port| raw_or_null(port.into())).collect();
        let outs: Vec<_> = outputs.into_iter().map(|port| raw_or_null(port.into())).collect();
        let (ins, outs, queue) = (present(&ins), present(&outs), queue.map_or(null_mut(), Queue::as_raw));
        call(|| unsafe {
            sys::keel_op_reserve(self.as_raw(), ins.as_ptr(), ins.len(), outs.as_ptr(), outs.len(), queue)
        })
    }

    /// Runs it now on borrowed memory. Its device must be the host.
    ///
    /// After [`reserve_call`](Self::reserve_call), on a context that was opened with `threads` of 1 and `realtime`,
    /// this allocates nothing, takes no lock and makes no system call. [`sys::keel_op_call`] has the exceptions.
    pub fn call<'i, 'o>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<Input<'i>>>>,
        outputs: impl IntoIterator<Item = impl Into<Option<Output<'o>>>>,
    ) -> Result<()> {
        self.with_descs(inputs, outputs, Self::call_described)
    }

    /// Prepares for a [`call`](Self::call) with slices laid out like these, and leaves them as they are.
    pub fn reserve_call<'i, 'o>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<Input<'i>>>>,
        outputs: impl IntoIterator<Item = impl Into<Option<Output<'o>>>>,
    ) -> Result<()> {
        self.with_descs(inputs, outputs, Self::reserve_described)
    }

    /// Calls `body` with descriptions of the slices, which stay borrowed until it returns.
    fn with_descs<'i, 'o>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<Input<'i>>>>,
        outputs: impl IntoIterator<Item = impl Into<Option<Output<'o>>>>,
        body: unsafe fn(&Self, &Descs, &Descs) -> Result<()>,
    ) -> Result<()> {
        if !self.device.is_host() {
            return Err(Error::new(Status::Unsupported, "only an operator on the host takes slices"));
        }
        let (mut ins, mut outs) = (Ports::new(), Ports::new());
        for (index, port) in outputs.into_iter().enumerate() {
            let desc = port.into().map(|slice| slice.0.describe(0)).transpose();
            outs.push(desc.map_err(|error| in_port("outputs", index, error))?);
        }
        for (index, port) in inputs.into_iter().enumerate() {
            let desc = port.into().map(|slice| describe_input(slice, &outs)).transpose();
            ins.push(desc.map_err(|error| in_port("inputs", index, error))?);
        }
        // SAFETY: each describes memory within its slice, and only outputs can be written.
        unsafe { body(self, without_absent_tail(&ins, Option::is_none), without_absent_tail(&outs, Option::is_none)) }
    }

    unsafe fn call_described(&self, inputs: &Descs, outputs: &Descs) -> Result<()> {
        let (mut ins, mut outs) = (Ports::new(), Ports::new());
        inputs.iter().for_each(|desc| ins.push(desc.as_ref().map_or(null(), |desc| desc)));
        outputs.iter().for_each(|desc| outs.push(desc.as_ref().map_or(null(), |desc| desc)));
        call(|| sys::keel_op_call(self.as_raw(), ins.as_ptr(), ins.len(), outs.as_ptr(), outs.len()))
    }

    unsafe fn reserve_described(&self, inputs: &Descs, outputs: &Descs) -> Result<()> {
        let wrap = |descs: &Descs| -> Result<Vec<_>> {
            descs.iter().map(|desc| desc.map(|desc| Tensor::wrap(&self.device, &desc, ())).transpose()).collect()
        };
        self.reserve(wrap(inputs)?.iter().map(Option::as_ref), wrap(outputs)?.iter().map(Option::as_ref), None)
    }
}

type Descs = [Option<sys::keel_tensor_desc>];

#[inline]
fn describe_input(slice: Input, outputs: &Descs) -> Result<sys::keel_tensor_desc> {
    match slice.0 {
        Source::Own(memory) => memory.describe(sys::KEEL_TENSOR_READ_ONLY),
        Source::Output(index) => {
            outputs.get(index).copied().flatten().ok_or_else(|| Error::argument(format!("there is no output {index}")))
        }
    }
}

#[cold]
fn in_port(list: &str, index: usize, error: Error) -> Error {
    Error::new(error.status(), format!("{list}[{index}]: {error}"))
}

fn add_tensor<'a>(
    port: Option<&'a Tensor>,
    access: fn(&'a Tensor) -> Access<'a>,
    handles: &mut Ports<*mut sys::keel_tensor>,
    accesses: &mut Ports<Access<'a>>,
) {
    handles.push(raw_or_null(port));
    if let Some(tensor) = port {
        accesses.push(access(tensor));
    }
}

pub(crate) fn raw_or_null(tensor: Option<&Tensor>) -> *mut sys::keel_tensor {
    tensor.map_or(null_mut(), Tensor::as_raw)
}

fn present(ports: &[*mut sys::keel_tensor]) -> &[*mut sys::keel_tensor] {
    without_absent_tail(ports, |port| port.is_null())
}
