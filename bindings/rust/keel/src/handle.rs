//! One reference to an object of Keel's.

use std::fmt;
use std::ptr::NonNull;

use crate::callback::{self, Permit};
use crate::sys;

pub(crate) trait Kind {
    /// What a callback must be permitted, to release one.
    const RELEASE: Permit;
    unsafe fn retain(raw: *mut Self);
    unsafe fn release(raw: *mut Self);
}

macro_rules! kinds {
    ($($kind:ident: $retain:ident, $release:ident, $permit:ident;)*) => {$(
        // Both fail only for a handle that came through fork(), whose count then stays as it is.
        impl Kind for sys::$kind {
            const RELEASE: Permit = Permit::$permit;
            unsafe fn retain(raw: *mut Self) {
                sys::$retain(raw);
            }
            unsafe fn release(raw: *mut Self) {
                sys::$release(raw);
            }
        }
    )*};
}

kinds! {
    keel_device: keel_device_retain, keel_device_release, Releasing;
    keel_event: keel_event_retain, keel_event_release, Releasing;
    keel_facts: keel_facts_retain, keel_facts_release, Nothing;
    keel_graph: keel_graph_retain, keel_graph_release, Releasing;
    keel_group: keel_group_retain, keel_group_release, Releasing;
    keel_link: keel_link_retain, keel_link_release, Releasing;
    keel_listener: keel_listener_retain, keel_listener_release, Releasing;
    keel_message: keel_message_retain, keel_message_release, Releasing;
    keel_op: keel_op_retain, keel_op_release, Releasing;
    keel_queue: keel_queue_retain, keel_queue_release, Releasing;
    keel_region: keel_region_retain, keel_region_release, Releasing;
    keel_registration: keel_registration_retain, keel_registration_release, Releasing;
    keel_share: keel_share_retain, keel_share_release, Releasing;
    keel_subscription: keel_subscription_retain, keel_subscription_release, Releasing;
    keel_tensor: keel_tensor_retain, keel_tensor_release, Releasing;
    keel_trace: keel_trace_retain, keel_trace_release, Tracing;
    keel_watch: keel_watch_retain, keel_watch_release, Releasing;
}

pub(crate) struct Handle<T: Kind>(NonNull<T>);

// SAFETY: every call of Keel's is safe from any thread.
unsafe impl<T: Kind> Send for Handle<T> {}
unsafe impl<T: Kind> Sync for Handle<T> {}

impl<T: Kind> Handle<T> {
    /// Takes over the caller's reference.
    pub(crate) unsafe fn adopt(raw: *mut T) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    /// Adds a reference.
    pub(crate) unsafe fn retain(raw: *mut T) -> Self {
        let raw = NonNull::new(raw).expect("a handle is not NULL");
        T::retain(raw.as_ptr());
        Self(raw)
    }

    #[inline]
    pub(crate) fn raw(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: Kind> Clone for Handle<T> {
    fn clone(&self) -> Self {
        unsafe { Self::retain(self.raw()) }
    }
}

impl<T: Kind> Drop for Handle<T> {
    fn drop(&mut self) {
        // Where Keel may not be called, the only safe thing to do with a reference is to leak it.
        if callback::permits(T::RELEASE) {
            unsafe { T::release(self.raw()) }
        }
    }
}

impl<T: Kind> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Gives a type whose field `handle` is a [`Handle`] its `as_raw`.
macro_rules! as_raw {
    ($name:ident, $kind:ident) => {
        impl $name {
            /// The C handle, which lasts as long as `self`.
            #[inline]
            pub fn as_raw(&self) -> *mut crate::sys::$kind {
                self.handle.raw()
            }
        }
    };
}
