//! One tile's view of its tensors.

use std::mem::size_of;
use std::ops::{Bound, Deref, Range, RangeBounds};
use std::os::raw::c_void;
use std::sync::Mutex;

use super::{Args, Kernel};
use crate::ffi::{self, lock};
use crate::ledger::overlap;
use crate::{sys, DType, Element, Error, Result, Status};

/// The memory that an operator's running tiles have borrowed.
#[derive(Debug)]
pub(super) struct Loans(Mutex<Vec<Loan>>);

#[derive(Debug)]
struct Loan {
    /// The address of the tile's arguments, which no other running tile has.
    tile: usize,
    bytes: Range<usize>,
    writes: bool,
}

impl Loans {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Vec::with_capacity(256)))
    }
}

/// One tile of a run. It lends elements of its ports, which are dense, until [`Kernel::run`] returns.
///
/// Borrowing what this or another running tile has borrowed fails, unless both only read. So give each tile of a phase
/// a part of its own to write. What has not been written yet holds unspecified values.
#[derive(Debug)]
pub struct Tile<'a> {
    /// Its phase, from 0.
    pub phase: usize,
    /// Its number in that phase.
    pub index: usize,
    args: Args<'a>,
    raw: &'a sys::keel_kernel_args,
    loans: &'a Loans,
}

pub(super) unsafe fn run(
    raw: &sys::keel_kernel_args,
    phase: usize,
    index: usize,
    loans: &Loans,
    kernel: &dyn Kernel,
) -> Result<()> {
    kernel.run(&Tile { phase, index, args: Args::for_kernel(raw), raw, loans })
}

// Lending `&mut` from `&self` is sound, since `Loans` refuses a second borrow.
#[allow(clippy::mut_from_ref)]
impl Tile<'_> {
    /// Some elements of an input.
    pub fn input<T: Element>(&self, index: usize, elements: impl RangeBounds<usize>) -> Result<&[T]> {
        let (first, count) = port::<T>("input", self.raw.inputs, self.input_type(index), index)?;
        Ok(unsafe { &*self.borrow(first, count, elements, false)? })
    }

    /// Some elements of an output, to write.
    pub fn output<T: Element>(&self, index: usize, elements: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let (first, count) = port::<T>("output", self.raw.outputs, self.output_type(index), index)?;
        Ok(unsafe { &mut *self.borrow(first, count, elements, true)? })
    }

    /// Some elements of an output, to read what an earlier phase wrote.
    pub fn written_output<T: Element>(&self, index: usize, elements: impl RangeBounds<usize>) -> Result<&[T]> {
        let (first, count) = port::<T>("output", self.raw.outputs, self.output_type(index), index)?;
        Ok(unsafe { &*self.borrow(first, count, elements, false)? })
    }

    /// Whether an output is the very elements of an input, as its `may_alias` allows. Borrow only the output then.
    pub fn is_in_place(&self, output: usize, input: usize) -> bool {
        let are_present = self.output_type(output).is_some() && self.input_type(input).is_some();
        // SAFETY: both indices are in range.
        are_present && unsafe { (*self.raw.outputs.add(output)).data == (*self.raw.inputs.add(input)).data }
    }

    /// Some of the run's scratch, to write. It is kept from phase to phase.
    pub fn scratch<T: Element>(&self, elements: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let count = self.raw.scratch_bytes as usize / size_of::<T>();
        Ok(unsafe { &mut *self.borrow(self.raw.scratch, count, elements, true)? })
    }

    /// Some of the run's scratch, to read what an earlier phase wrote.
    pub fn written_scratch<T: Element>(&self, elements: impl RangeBounds<usize>) -> Result<&[T]> {
        let count = self.raw.scratch_bytes as usize / size_of::<T>();
        Ok(unsafe { &*self.borrow(self.raw.scratch, count, elements, false)? })
    }

    /// Some of the scratch that is this tile's alone.
    pub fn own_scratch<T: Element>(&self, elements: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let count = self.raw.tile_scratch_bytes as usize / size_of::<T>();
        Ok(unsafe { &mut *self.borrow(self.raw.tile_scratch, count, elements, true)? })
    }

    /// Gives part of the `count` elements at `first`, which Keel has aligned, and keeps conflicting borrows away.
    fn borrow<T>(
        &self,
        first: *mut c_void,
        count: usize,
        part: impl RangeBounds<usize>,
        writes: bool,
    ) -> Result<*mut [T]> {
        let part = within(part, count)?;
        if part.is_empty() {
            return Ok(&mut []);
        }
        let start = first.cast::<T>().wrapping_add(part.start);
        let bytes = start as usize..start as usize + part.len() * size_of::<T>();
        let mut loans = lock(&self.loans.0);
        if loans.iter().any(|loan| (writes || loan.writes) && overlap(&loan.bytes, &bytes)) {
            return Err(Error::state(format!("the elements {part:?} overlap some that a running tile has borrowed")));
        }
        // Neighbouring loans are joined, so that going row by row stays cheap.
        let tile = self.key();
        match loans.iter_mut().find(|loan| loan.tile == tile && loan.writes == writes && touches(&loan.bytes, &bytes)) {
            Some(loan) => loan.bytes = loan.bytes.start.min(bytes.start)..loan.bytes.end.max(bytes.end),
            None => loans.push(Loan { tile, bytes, writes }),
        }
        Ok(std::ptr::slice_from_raw_parts_mut(start, part.len()))
    }

    fn key(&self) -> usize {
        self.raw as *const sys::keel_kernel_args as usize
    }
}

impl<'a> Deref for Tile<'a> {
    type Target = Args<'a>;

    fn deref(&self) -> &Args<'a> {
        &self.args
    }
}

impl Drop for Tile<'_> {
    fn drop(&mut self) {
        lock(&self.loans.0).retain(|loan| loan.tile != self.key());
    }
}

fn touches(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start <= second.end && second.start <= first.end
}

fn port<T: Element>(
    side: &str,
    operands: *const sys::keel_operand,
    described: Option<(DType, &[i64])>,
    index: usize,
) -> Result<(*mut c_void, usize)> {
    let (dtype, shape) = described.ok_or_else(|| Error::argument(format!("{side} {index} is absent")))?;
    dtype.expect::<T>(side)?;
    let count = if shape.contains(&0) { 0 } else { shape.iter().product::<i64>() as usize };
    // SAFETY: a port that has a type is in the array.
    Ok((unsafe { ffi::items(operands, index + 1) }[index].data, count))
}

fn within(part: impl RangeBounds<usize>, count: usize) -> Result<Range<usize>> {
    let start = match part.start_bound() {
        Bound::Included(&index) => index,
        Bound::Excluded(&index) => index.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match part.end_bound() {
        Bound::Included(&index) => index.saturating_add(1),
        Bound::Excluded(&index) => index,
        Bound::Unbounded => count,
    };
    if start > end || end > count {
        return Err(Error::new(
            Status::OutOfRange,
            format!("expected a range of {count} elements, got {start}..{end}"),
        ));
    }
    Ok(start..end)
}
