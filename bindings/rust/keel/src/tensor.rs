//! Tensors.

use std::fmt;
use std::mem::{size_of, size_of_val};
use std::ops::{Bound, RangeBounds};
use std::os::raw::c_void;
use std::path::Path;
use std::ptr::null;
use std::sync::Arc;

use crate::access::{Access, Claim, Storage};
use crate::attr::with_options;
use crate::ffi::{self, call, create, sizes};
use crate::handle::Handle;
use crate::{callback, command, sys, DType, Device, Element, Error, Now, Options, Result, Status, TensorType, When};

/// Storage on a device, with a type, a shape and strides. Clones and views share the elements.
///
/// Uses of the elements take effect in the order of their calls. If one of two overlapping uses writes, then the later
/// waits: a queue holds its command back, and a call with no queue blocks. A use that conflicts with a live borrow, or
/// with a call that another thread is still in, fails with [`Status::InvalidState`]. A view counts as all the bytes
/// from its lowest element to its highest.
#[derive(Clone)]
pub struct Tensor {
    handle: Handle<sys::keel_tensor>,
    desc: sys::keel_tensor_desc,
    storage: Arc<Storage>,
    start: i64,
    end: i64,
}
as_raw!(Tensor, keel_tensor);

// SAFETY: `desc` points to what never changes and to the elements, whose uses `storage` keeps apart.
unsafe impl Send for Tensor {}
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Allocates a dense tensor of zeros.
    pub fn zeros(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::zeros_with(device, dtype, shape, &[])
    }

    pub(crate) fn zeros_with(device: &Device, dtype: DType, shape: &[usize], options: Options) -> Result<Self> {
        // SAFETY: every element is written here.
        let tensor = unsafe { Self::uninit(device, dtype, shape, options) }?;
        tensor.fill(0.0, Now)?;
        Ok(tensor)
    }

    /// Allocates a dense tensor and leaves it untouched, so that on the host its pages take no memory yet.
    /// [`sys::keel_tensor_create`] lists the options.
    ///
    /// # Safety
    /// No element may be read or borrowed before it has been written.
    pub unsafe fn uninit(device: &Device, dtype: DType, shape: &[usize], options: Options) -> Result<Self> {
        let handle = with_options(options, |options, count| {
            create(|out| {
                sys::keel_tensor_create(device.as_raw(), dtype.code(), sizes(shape), shape.len(), options, count, out)
            })
        })?;
        Self::first_of_storage(handle, device.is_host())
    }

    /// Makes a dense tensor of a copy of `elements`.
    pub fn from_slice<T: Element>(device: &Device, elements: &[T], shape: &[usize]) -> Result<Self> {
        check_length(elements.len(), shape)?;
        // SAFETY: every element is written here.
        let tensor = unsafe { Self::uninit(device, T::DTYPE, shape, &[]) }?;
        tensor.write(elements)?;
        Ok(tensor)
    }

    /// Makes a dense tensor of `elements`, on the host without a copy. They are freed when no tensor, operator or
    /// command needs them any more.
    pub fn from_vec<T: Element>(device: &Device, mut elements: Vec<T>, shape: &[usize]) -> Result<Self> {
        if !device.is_host() {
            return Self::from_slice(device, &elements, shape);
        }
        check_length(elements.len(), shape)?;
        let desc = describe_memory(T::DTYPE, shape, elements.as_mut_ptr().cast());
        // SAFETY: the elements stay where they are when their vector moves, and only the tensor can reach them.
        unsafe { Self::wrap(device, &desc, elements) }
    }

    /// Makes a tensor of any memory on `device`. `owner` is dropped when that is no longer needed.
    ///
    /// # Safety
    /// `desc` is valid for [`sys::keel_tensor_wrap`], and its memory is initialised and lasts as long as `owner`. Other
    /// uses of that memory, through other wrappings too, do not race with those of this tensor.
    pub unsafe fn wrap(device: &Device, desc: &sys::keel_tensor_desc, owner: impl Send + 'static) -> Result<Self> {
        let handle = callback::give(owner, |user, release| {
            create(|out| sys::keel_tensor_wrap(device.as_raw(), desc, release, user.cast(), out))
        })?;
        Self::first_of_storage(handle, device.is_host())
    }

    /// Maps a dense, read-only host tensor that starts `offset` bytes into a file.
    ///
    /// # Safety
    /// The file does not change or shrink while the tensor, or an operator that has it as a constant, lives.
    pub unsafe fn map(
        host: &Device,
        path: impl AsRef<Path>,
        offset: usize,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let (path, offset) = (ffi::path(path.as_ref())?, ffi::narrow("offset", offset)?);
        let handle = create(|out| {
            sys::keel_tensor_map(host.as_raw(), path.as_ptr(), offset, dtype.code(), sizes(shape), shape.len(), out)
        })?;
        Self::first_of_storage(handle, true)
    }

    /// Adds a reference to a tensor that other code made.
    ///
    /// # Safety
    /// `raw` is a live handle, of the copy of Keel that this crate uses. Other uses of its storage, through other
    /// results of this function too, do not race with those of this tensor.
    pub unsafe fn from_raw(raw: *mut sys::keel_tensor) -> Result<Self> {
        sys::load()?;
        Self::on_any_device(Handle::retain(raw))
    }

    pub(crate) fn on_any_device(handle: Handle<sys::keel_tensor>) -> Result<Self> {
        let on_host = device_of(&handle)?.is_host();
        Self::first_of_storage(handle, on_host)
    }

    pub(crate) fn first_of_storage(handle: Handle<sys::keel_tensor>, on_host: bool) -> Result<Self> {
        Self::new(handle, Arc::new(Storage::new(on_host)))
    }

    fn new(handle: Handle<sys::keel_tensor>, storage: Arc<Storage>) -> Result<Self> {
        let mut desc = sys::keel_tensor_desc { size: size_of::<sys::keel_tensor_desc>(), ..Default::default() };
        call(|| unsafe { sys::keel_tensor_describe(handle.raw(), &mut desc) })?;
        let mut tensor = Self { handle, desc, storage, start: 0, end: 0 };
        if !tensor.is_empty() {
            // Off the host `memory` may be a handle, which is then the same for all of the storage.
            let (first, size) = ((desc.memory as i64).wrapping_add(desc.offset), tensor.dtype().size() as i64);
            let (mut low, mut high) = (0, 1);
            for (&count, &stride) in tensor.shape().iter().zip(tensor.strides()) {
                *(if stride < 0 { &mut low } else { &mut high }) += (count as i64 - 1) * stride as i64;
            }
            (tensor.start, tensor.end) = (first + low * size, first + high * size);
        }
        Ok(tensor)
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        DType::from_code(self.desc.dtype)
    }

    /// Its sizes, slowest axis first.
    pub fn shape(&self) -> &[usize] {
        // SAFETY: the sizes are not negative, and last as long as the handle.
        unsafe { ffi::items(self.desc.shape.cast(), self.desc.rank) }
    }

    /// The elements from one index to the next, on each axis.
    pub fn strides(&self) -> &[isize] {
        // SAFETY: the strides last as long as the handle.
        unsafe { ffi::items(self.desc.strides.cast(), self.desc.rank) }
    }

    /// Its type and shape.
    pub fn tensor_type(&self) -> TensorType {
        TensorType { dtype: self.dtype(), shape: self.shape().iter().map(|&size| size as i64).collect() }
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        element_count(self.shape()).expect("Keel limits a tensor's size")
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether its elements lie one after another, with the last axis fastest.
    pub fn is_dense(&self) -> bool {
        let mut axes = self.shape().iter().zip(self.strides()).rev().filter(|(&size, _)| size != 1);
        self.is_empty()
            || axes.try_fold(1, |next, (&size, &stride)| (stride == next).then(|| next * size as isize)).is_some()
    }

    /// Whether writes are refused, as they are for a mapped file and for a constant.
    pub fn is_read_only(&self) -> bool {
        self.desc.flags & sys::KEEL_TENSOR_READ_ONLY != 0 || self.storage.is_frozen()
    }

    /// Where its elements are, for other libraries. The pointers last as long as `self`.
    pub fn desc(&self) -> &sys::keel_tensor_desc {
        &self.desc
    }

    /// The context that it was made in.
    pub fn device(&self) -> Result<Device> {
        device_of(&self.handle)
    }

    /// Makes any view of the same storage. It starts `offset` elements after `self`; no `strides` means dense.
    pub fn view(&self, shape: &[usize], strides: Option<&[isize]>, offset: isize) -> Result<Self> {
        let rank = shape.len();
        if let Some(count) = strides.map(<[isize]>::len).filter(|&count| count != rank) {
            return Err(Error::argument(format!("strides: expected one for each of {rank} axes, got {count}")));
        }
        let strides = strides.map_or(null(), |strides| strides.as_ptr().cast());
        self.derive(|out| unsafe {
            sys::keel_tensor_view(self.as_raw(), sizes(shape), strides, rank, offset as i64, out)
        })
    }

    /// Makes a view with another shape. One size may be -1, for "the rest".
    pub fn reshape(&self, shape: &[isize]) -> Result<Self> {
        self.derive(|out| unsafe { sys::keel_tensor_reshape(self.as_raw(), shape.as_ptr().cast(), shape.len(), out) })
    }

    /// Makes a view of some indices on one axis. As in Python, what is negative counts from the end, and bounds are
    /// clamped.
    pub fn slice(&self, axis: i32, indices: impl RangeBounds<i64>) -> Result<Self> {
        let (start, end) = bounds(indices);
        self.slice_by(axis, start, end, 1)
    }

    /// Likewise for `start`, `start + step`, ... before `end`. `step` may be negative.
    pub fn slice_by(&self, axis: i32, start: i64, end: i64, step: i64) -> Result<Self> {
        self.derive(|out| unsafe { sys::keel_tensor_slice(self.as_raw(), axis, start, end, step, out) })
    }

    /// Makes a view whose axis `i` is axis `axes[i]` of `self`.
    pub fn permute(&self, axes: &[i64]) -> Result<Self> {
        self.derive(|out| unsafe { sys::keel_tensor_permute(self.as_raw(), axes.as_ptr(), axes.len(), out) })
    }

    fn derive(&self, function: impl FnOnce(*mut *mut sys::keel_tensor) -> sys::keel_status) -> Result<Self> {
        Self::new(create(function)?, self.storage.clone())
    }

    /// Copies `source`, which has the same type and shape. Either may be strided, and one may be on the host.
    pub fn copy_from<W: When>(&self, source: &Tensor, when: W) -> Result<W::Output> {
        command::run(when, &[source.reading(), self.writing()], &mut |queue, out| unsafe {
            sys::keel_tensor_copy(self.as_raw(), source.as_raw(), queue, out)
        })
    }

    /// Sets every element to `value`.
    pub fn fill<W: When>(&self, value: f64, when: W) -> Result<W::Output> {
        command::run(when, &[self.writing()], &mut |queue, out| unsafe {
            sys::keel_tensor_fill(self.as_raw(), value, queue, out)
        })
    }

    /// Copies its elements, in dense order, to a new vector.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.dtype().expect::<T>("tensor")?;
        let (mut elements, count) = (Vec::<T>::new(), self.len());
        elements.try_reserve_exact(count).map_err(|error| Error::new(Status::OutOfMemory, error.to_string()))?;
        // SAFETY: there is room for all, and all are written.
        unsafe {
            self.read_bytes(elements.as_mut_ptr().cast(), count * size_of::<T>())?;
            elements.set_len(count);
        }
        Ok(elements)
    }

    /// Copies its elements, in dense order, to a slice of just their number.
    pub fn read<T: Element>(&self, target: &mut [T]) -> Result<()> {
        self.dtype().expect::<T>("tensor")?;
        check_length(target.len(), self.shape())?;
        unsafe { self.read_bytes(target.as_mut_ptr().cast(), size_of_val(target)) }
    }

    unsafe fn read_bytes(&self, target: *mut c_void, bytes: usize) -> Result<()> {
        let accesses = [self.reading()];
        let _claim = Claim::brief(&accesses)?;
        call(|| sys::keel_tensor_read(self.as_raw(), target, bytes))
    }

    /// The reverse of [`read`](Self::read).
    pub fn write<T: Element>(&self, source: &[T]) -> Result<()> {
        self.dtype().expect::<T>("tensor")?;
        check_length(source.len(), self.shape())?;
        let accesses = [self.writing()];
        let _claim = Claim::brief(&accesses)?;
        call(|| unsafe { sys::keel_tensor_write(self.as_raw(), source.as_ptr().cast(), size_of_val(source)) })
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(crate) fn reading(&self) -> Access<'_> {
        Access { storage: &self.storage, start: self.start, end: self.end, writes: false }
    }

    pub(crate) fn writing(&self) -> Access<'_> {
        Access { writes: true, ..self.reading() }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({}{:?})", self.dtype(), self.shape())
    }
}

/// Makes a call after which Keel may read `constants` at any time, so that they can never be written again.
pub(crate) fn freezing<'a, T>(
    constants: impl IntoIterator<Item = &'a Tensor>,
    call: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let accesses: Vec<_> = constants.into_iter().map(|tensor| tensor.reading().everywhere()).collect();
    let _claim = Claim::lasting(&accesses)?;
    let result = call()?;
    accesses.iter().for_each(|access| access.storage.freeze());
    Ok(result)
}

fn device_of(tensor: &Handle<sys::keel_tensor>) -> Result<Device> {
    Device::new(create(|out| unsafe { sys::keel_tensor_device(tensor.raw(), out) })?)
}

/// A range of indices as Python's `start` and `end`.
pub(crate) fn bounds(indices: impl RangeBounds<i64>) -> (i64, i64) {
    let after = |index: i64| if index == -1 { i64::MAX } else { index.saturating_add(1) };
    let start = match indices.start_bound() {
        Bound::Included(&index) => index,
        Bound::Excluded(&index) => after(index),
        Bound::Unbounded => 0,
    };
    let end = match indices.end_bound() {
        Bound::Included(&index) => after(index),
        Bound::Excluded(&index) => index,
        Bound::Unbounded => i64::MAX,
    };
    (start, end)
}

#[inline]
pub(crate) fn describe_memory(dtype: DType, shape: &[usize], memory: *mut c_void) -> sys::keel_tensor_desc {
    let size = size_of::<sys::keel_tensor_desc>();
    sys::keel_tensor_desc {
        size,
        dtype: dtype.code(),
        rank: shape.len(),
        shape: sizes(shape),
        memory,
        ..Default::default()
    }
}

#[inline]
fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1, |count: usize, &size| count.checked_mul(size))
}

#[inline]
pub(crate) fn check_length(length: usize, shape: &[usize]) -> Result<()> {
    if element_count(shape) == Some(length) {
        return Ok(());
    }
    Err(Error::argument(format!("expected as many elements as the shape {shape:?} has, got {length}")))
}
