//! Borrowed memory as the ports of a run that ends before its call does.

use std::marker::PhantomData;

use crate::tensor::{check_length, describe_memory};
use crate::{sys, DType, Element, Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    first: *mut u8,
    length: usize,
    dtype: DType,
    shape: &'a [usize],
    strides: Option<&'a [usize]>,
}

// SAFETY: it stands for a slice, of elements that are both.
unsafe impl Send for Memory<'_> {}
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    #[inline]
    fn new<T: Element>(first: *mut T, length: usize, shape: &'a [usize]) -> Self {
        Self { first: first.cast(), length, dtype: T::DTYPE, shape, strides: None }
    }

    /// Fails unless every element lies within the slice.
    #[inline]
    pub(crate) fn describe(&self, flags: u32) -> Result<sys::keel_tensor_desc> {
        let mut desc = sys::keel_tensor_desc { flags, ..describe_memory(self.dtype, self.shape, self.first.cast()) };
        match self.strides {
            None => check_length(self.length, self.shape)?,
            Some(strides) => {
                self.check_reach(strides)?;
                desc.strides = strides.as_ptr().cast();
            }
        }
        Ok(desc)
    }

    fn check_reach(&self, strides: &[usize]) -> Result<()> {
        let Self { shape, length, .. } = *self;
        let mut axes = shape.iter().zip(strides);
        let mut last = || axes.try_fold(0, |sum, (size, &stride)| (size - 1).checked_mul(stride)?.checked_add(sum));
        if strides.len() == shape.len() && (shape.contains(&0) || matches!(last(), Some(last) if last < length)) {
            return Ok(());
        }
        Err(Error::argument(format!("the shape {shape:?} and strides {strides:?} do not fit a slice of {length}")))
    }
}

/// An input of [`Op::call`](crate::Op::call): elements, and the shape that they are to have.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a>(pub(crate) Source<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    Own(Memory<'a>),
    Output(usize),
}

impl<'a> Input<'a> {
    /// Takes dense elements. The run fails unless the shape has just so many.
    #[inline]
    pub fn new<T: Element>(elements: &'a [T], shape: &'a [usize]) -> Self {
        Self(Source::Own(Memory::new(elements.as_ptr() as *mut T, elements.len(), shape)))
    }

    /// Takes elements that lie `strides` apart, from the slice's first. The run fails unless all are within it.
    #[inline]
    pub fn strided<T: Element>(elements: &'a [T], shape: &'a [usize], strides: &'a [usize]) -> Self {
        let dense = Memory::new(elements.as_ptr() as *mut T, elements.len(), shape);
        Self(Source::Own(Memory { strides: Some(strides), ..dense }))
    }

    /// Takes the very elements of the output with this index, to work in place. The schema must allow that.
    #[inline]
    pub fn same_as_output(index: usize) -> Self {
        Self(Source::Output(index))
    }
}

/// An output of [`Op::call`](crate::Op::call).
#[derive(Debug)]
pub struct Output<'a>(pub(crate) Memory<'a>, PhantomData<&'a mut ()>);

impl<'a> Output<'a> {
    /// As [`Input::new`].
    #[inline]
    pub fn new<T: Element>(elements: &'a mut [T], shape: &'a [usize]) -> Self {
        Self(Memory::new(elements.as_mut_ptr(), elements.len(), shape), PhantomData)
    }

    /// As [`Input::strided`].
    #[inline]
    pub fn strided<T: Element>(elements: &'a mut [T], shape: &'a [usize], strides: &'a [usize]) -> Self {
        Self(Memory { strides: Some(strides), ..Self::new(elements, shape).0 }, PhantomData)
    }
}
