//! The symmetric heap.

use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::ffi::{self, call, create, nanoseconds, narrow};
use crate::op::raw_or_null;
use crate::{command, sys, DType, Event, Group, Queue, Result, Tensor, When};

/// What an atomic operation leaves in its element: `T` is `i64` for one element, and `&Tensor` for each of many.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Atomic<T> {
    /// What was there.
    Fetch,
    /// This.
    Set(T),
    /// `value`, if the element has the bits of `expected`.
    #[allow(missing_docs)]
    CompareSwap { expected: T, value: T },
    /// Its sum with this. Integers wrap around.
    Add(T),
    /// The bits that are set in both.
    And(T),
    /// The bits that are set in either.
    Or(T),
    /// The bits that are set in just one.
    Xor(T),
}

impl<T> Atomic<T> {
    /// The operation, its value and what it expects.
    fn into_parts(self) -> (sys::keel_atomic_operation, Option<T>, Option<T>) {
        match self {
            Self::Fetch => (sys::KEEL_ATOMIC_FETCH, None, None),
            Self::Set(value) => (sys::KEEL_ATOMIC_SET, Some(value), None),
            Self::CompareSwap { expected, value } => (sys::KEEL_ATOMIC_COMPARE_SWAP, Some(value), Some(expected)),
            Self::Add(value) => (sys::KEEL_ATOMIC_ADD, Some(value), None),
            Self::And(value) => (sys::KEEL_ATOMIC_AND, Some(value), None),
            Self::Or(value) => (sys::KEEL_ATOMIC_OR, Some(value), None),
            Self::Xor(value) => (sys::KEEL_ATOMIC_XOR, Some(value), None),
        }
    }
}

/// How an element, on the left, compares with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[allow(missing_docs)]
pub enum Comparison {
    Eq = sys::KEEL_COMPARE_EQ,
    Ne = sys::KEEL_COMPARE_NE,
    Lt = sys::KEEL_COMPARE_LT,
    Le = sys::KEEL_COMPARE_LE,
    Gt = sys::KEEL_COMPARE_GT,
    Ge = sys::KEEL_COMPARE_GE,
}

/// One element of a symmetric i32 or i64 tensor.
#[derive(Clone, Copy, Debug)]
pub struct Signal<'a> {
    /// The tensor.
    pub tensor: &'a Tensor,
    /// The element's place in it, from 0 and with the last axis fastest.
    pub index: usize,
}

impl<'a> Signal<'a> {
    /// Names an element.
    pub fn new(tensor: &'a Tensor, index: usize) -> Self {
        Self { tensor, index }
    }

    fn to_c(self) -> Result<(*mut sys::keel_tensor, i64)> {
        Ok((self.tensor.as_raw(), narrow("index", self.index)?))
    }
}

/// A group's symmetric heap: host tensors of which each rank has its own, and can reach every other's unaided.
///
/// A symmetric argument names `peer`'s elements, whose uses the ranks order among themselves. The other tensors of a
/// call are this rank's, and are kept in order as any tensor is.
#[derive(Clone, Copy, Debug)]
pub struct Heap<'a>(&'a Group);

impl Group {
    /// Its symmetric heap.
    pub fn heap(&self) -> Heap<'_> {
        Heap(self)
    }
}

impl Heap<'_> {
    /// Allocates a dense tensor of zeros on every rank. Collective. It cannot be borrowed.
    ///
    /// # Safety
    /// Unless both uses are atomic, no rank writes elements of it while a rank, itself included, uses them in another
    /// call or command. Signals and barriers give that order.
    pub unsafe fn allocate(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let (group, sizes) = (self.0.as_raw(), ffi::sizes(shape));
        let handle = create(|out| sys::keel_heap_allocate(group, dtype.code(), sizes, shape.len(), null(), 0, out))?;
        Tensor::of_shared_storage(handle, true)
    }

    /// Waits for every rank, and takes the allocation that `tensor` lies in out of the heap. Collective.
    pub fn free(self, tensor: &Tensor) -> Result<()> {
        call(|| unsafe { sys::keel_heap_free(self.0.as_raw(), tensor.as_raw()) })
    }

    /// Makes a tensor of `peer`'s elements of the symmetric `tensor`, without a copy.
    pub fn map(self, peer: usize, tensor: &Tensor) -> Result<Tensor> {
        let (group, peer) = self.reach(peer)?;
        Tensor::of_shared_storage(create(|out| unsafe { sys::keel_heap_map(group, peer, tensor.as_raw(), out) })?, true)
    }

    /// Copies `source` to `peer`'s elements of the symmetric `target`.
    pub fn put<W: When>(self, peer: usize, target: &Tensor, source: &Tensor, when: W) -> Result<W::Output> {
        let (group, peer) = self.reach(peer)?;
        command::run(when, &[source.reading()], &mut |queue, out| unsafe {
            sys::keel_heap_put(group, peer, target.as_raw(), source.as_raw(), queue, out)
        })
    }

    /// Copies `peer`'s elements of the symmetric `source` to `target`.
    pub fn get<W: When>(self, peer: usize, target: &Tensor, source: &Tensor, when: W) -> Result<W::Output> {
        let (group, peer) = self.reach(peer)?;
        command::run(when, &[target.writing()], &mut |queue, out| unsafe {
            sys::keel_heap_get(group, peer, target.as_raw(), source.as_raw(), queue, out)
        })
    }

    /// Puts a `(target, source)`, if one is given, and then changes `peer`'s `signal`. Whoever sees that change also
    /// sees the data. `change` is not a fetch or a compare-and-swap.
    pub fn put_signal<W: When>(
        self,
        peer: usize,
        put: Option<(&Tensor, &Tensor)>,
        signal: Signal,
        change: Atomic<i64>,
        when: W,
    ) -> Result<W::Output> {
        let ((group, peer), (signals, index)) = (self.reach(peer)?, signal.to_c()?);
        let (target, source) = (raw_or_null(put.map(|put| put.0)), raw_or_null(put.map(|put| put.1)));
        let (operation, value, _) = change.into_parts();
        let access = put.map(|put| [put.1.reading()]);
        command::run(when, access.as_ref().map_or(&[], |access| access), &mut |queue, out| unsafe {
            sys::keel_heap_put_signal(
                group,
                peer,
                target,
                source,
                signals,
                index,
                operation,
                value.unwrap_or(0),
                queue,
                out,
            )
        })
    }

    /// Waits until this rank's `signal` compares so with `value`, and gives what it then was.
    pub fn wait_until(
        self,
        signal: Signal,
        comparison: Comparison,
        value: i64,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<i64> {
        let (group, (signals, index), timeout) = (self.0.as_raw(), signal.to_c()?, nanoseconds(timeout));
        ffi::get(|seen| unsafe {
            sys::keel_heap_wait_until(
                group,
                signals,
                index,
                comparison as i32,
                value,
                timeout,
                seen,
                null_mut(),
                null_mut(),
            )
        })
    }

    /// Holds `queue` back until then. The time starts with the command's turn, and running out of it fails the command.
    pub fn hold_until(
        self,
        signal: Signal,
        comparison: Comparison,
        value: i64,
        timeout: impl Into<Option<Duration>>,
        queue: &Queue,
    ) -> Result<Event> {
        let (group, (signals, index), timeout) = (self.0.as_raw(), signal.to_c()?, nanoseconds(timeout));
        Event::create(|out| unsafe {
            sys::keel_heap_wait_until(
                group,
                signals,
                index,
                comparison as i32,
                value,
                timeout,
                null_mut(),
                queue.as_raw(),
                out,
            )
        })
    }

    /// Applies `change` to `peer`'s `element`, and gives what that was before.
    pub fn atomic(self, peer: usize, element: Signal, change: Atomic<i64>) -> Result<i64> {
        let ((group, peer), (target, index)) = (self.reach(peer)?, element.to_c()?);
        let (operation, value, expected) = change.into_parts();
        let (value, expected) = (value.unwrap_or(0), expected.unwrap_or(0));
        ffi::get(|out| unsafe { sys::keel_heap_atomic(group, peer, target, index, operation, value, expected, out) })
    }

    /// The same for each element of the symmetric `target`, which may also be real unless `change` is bitwise.
    pub fn atomic_each<W: When>(
        self,
        peer: usize,
        target: &Tensor,
        change: Atomic<&Tensor>,
        previous: Option<&Tensor>,
        when: W,
    ) -> Result<W::Output> {
        let ((group, peer), (operation, values, expected)) = (self.reach(peer)?, change.into_parts());
        let accesses = [values.map(Tensor::reading), expected.map(Tensor::reading), previous.map(Tensor::writing)];
        let [values, expected, previous] = [values, expected, previous].map(raw_or_null);
        command::run(when, &accesses.into_iter().flatten().collect::<Vec<_>>(), &mut |queue, out| unsafe {
            sys::keel_heap_atomic_each(group, peer, target.as_raw(), operation, values, expected, previous, queue, out)
        })
    }

    /// Has this thread's earlier stores through raw pointers arrive before its later ones.
    pub fn fence(self) -> Result<()> {
        call(|| unsafe { sys::keel_heap_fence(self.0.as_raw()) })
    }

    /// Waits for `queue`, if one is given. All that it and this thread have written is then visible to every rank.
    pub fn quiet(self, queue: Option<&Queue>, timeout: impl Into<Option<Duration>>) -> Result<()> {
        let queue = queue.map_or(null_mut(), Queue::as_raw);
        call(|| unsafe { sys::keel_heap_quiet(self.0.as_raw(), queue, nanoseconds(timeout)) })
    }

    fn reach(self, peer: usize) -> Result<(*mut sys::keel_group, i32)> {
        Ok((self.0.as_raw(), narrow("peer", peer)?))
    }
}
