//! A host tensor's elements as a Rust slice.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::access::{Access, Claim};
use crate::{Element, Error, Result, Tensor};

/// A tensor's elements, which nothing can write while this lives.
pub struct Ref<'a, T> {
    tensor: &'a Tensor,
    first: NonNull<T>,
    count: usize,
    ticket: u64,
}

/// A tensor's elements, which nothing else can read or write while this lives.
pub struct RefMut<'a, T>(Ref<'a, T>);

// SAFETY: it stands for a slice, of elements that are both.
unsafe impl<T: Element> Send for Ref<'_, T> {}
unsafe impl<T: Element> Sync for Ref<'_, T> {}

type Claimer = for<'a> fn(&'a [Access<'a>]) -> Result<Claim<'a>>;

impl Tensor {
    /// Lends the elements without a copy, once the commands that write them have ended. Their results are not reported
    /// here. The tensor must be dense and on the host, and no other process may be able to write it.
    pub fn borrow<T: Element>(&self) -> Result<Ref<'_, T>> {
        self.lend(self.reading(), |accesses| Claim::lasting(accesses))
    }

    /// Likewise for writing, once all the commands that use them have ended.
    pub fn borrow_mut<T: Element>(&self) -> Result<RefMut<'_, T>> {
        self.lend(self.writing(), |accesses| Claim::lasting(accesses)).map(RefMut)
    }

    /// As [`borrow`](Self::borrow), but gives [`WouldBlock`](crate::Status::WouldBlock) instead of waiting.
    pub fn try_borrow<T: Element>(&self) -> Result<Ref<'_, T>> {
        self.lend(self.reading(), |accesses| Claim::if_free(accesses))
    }

    /// As [`borrow_mut`](Self::borrow_mut), but gives [`WouldBlock`](crate::Status::WouldBlock) instead of waiting.
    pub fn try_borrow_mut<T: Element>(&self) -> Result<RefMut<'_, T>> {
        self.lend(self.writing(), |accesses| Claim::if_free(accesses)).map(RefMut)
    }

    fn lend<T: Element>(&self, access: Access, claim: Claimer) -> Result<Ref<'_, T>> {
        self.dtype().expect::<T>("tensor")?;
        let address = self.desc().memory.cast::<u8>().wrapping_offset(self.desc().offset as isize).cast::<T>();
        let first = NonNull::new(address).filter(|_| !self.is_empty()).unwrap_or(NonNull::dangling());
        let refuse = |reason| Err(Error::argument(format!("tensor: it cannot be borrowed, since {reason}")));
        if !self.storage().on_host {
            return refuse("it is not on the host");
        } else if !self.is_dense() {
            return refuse("it is not dense");
        } else if first.as_ptr() as usize % std::mem::align_of::<T>() != 0 {
            return refuse("it is not aligned");
        } else if access.writes && self.is_read_only() {
            return refuse("it is read-only");
        }
        let accesses = [access];
        let claim = claim(&accesses)?;
        // Only with the claim is it certain that no export is under way.
        if self.storage().is_shared() {
            return refuse("another process may be writing it");
        }
        Ok(Ref { tensor: self, first, count: self.len(), ticket: claim.into_ticket() })
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the tensor keeps the elements alive, and the claim keeps writers away.
        unsafe { std::slice::from_raw_parts(self.first.as_ptr(), self.count) }
    }
}

impl<T> Deref for RefMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for RefMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the claim is one to write, which keeps everything else away.
        unsafe { std::slice::from_raw_parts_mut(self.0.first.as_ptr(), self.0.count) }
    }
}

impl<T> Drop for Ref<'_, T> {
    fn drop(&mut self) {
        self.tensor.storage().leave(self.ticket);
    }
}

impl<T: fmt::Debug> fmt::Debug for Ref<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl<T: fmt::Debug> fmt::Debug for RefMut<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
