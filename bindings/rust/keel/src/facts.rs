//! Keel's answers to open-ended questions.

use std::fmt;
use std::ptr::null;

use crate::callback::Permit;
use crate::handle::Handle;
use crate::{ffi, sys, Attr, Error, Result};

/// An immutable snapshot of named values. Later versions add entries, so look them up by name.
#[derive(Clone)]
pub struct Facts {
    handle: Handle<sys::keel_facts>,
}
as_raw!(Facts, keel_facts);

macro_rules! typed_getters {
    ($($method:ident: $kind:ident -> $result:ty, $what:literal;)*) => {$(
        #[doc = concat!("The entry called `name`, which must be ", $what, ".")]
        pub fn $method(&self, name: &str) -> Result<$result> {
            match self.get(name)? {
                Attr::$kind(value) => Ok(value),
                other => Err(Error::argument(format!("'{name}': expected {}, got {other:?}", $what))),
            }
        }
    )*};
}

impl Facts {
    pub(crate) fn new(handle: Handle<sys::keel_facts>) -> Self {
        Self { handle }
    }

    pub(crate) fn ask(function: impl FnOnce(*mut *mut sys::keel_facts) -> sys::keel_status) -> Result<Self> {
        ffi::create(function).map(Self::new)
    }

    /// The entry called `name`.
    pub fn get(&self, name: &str) -> Result<Attr> {
        let (text, mut entry) = (ffi::text("name", name)?, null());
        ffi::call_under(Permit::Nothing, || unsafe { sys::keel_facts_find(self.as_raw(), text.as_ptr(), &mut entry) })?;
        // SAFETY: an entry lasts as long as its facts.
        unsafe { Attr::from_c(&*entry) }.ok_or_else(|| Error::argument(format!("'{name}' is of an unknown kind")))
    }

    typed_getters! {
        int: Int -> i64, "a whole number";
        real: Real -> f64, "a real number";
        text: Text -> String, "text";
        ints: Ints -> Vec<i64>, "a list of whole numbers";
        reals: Reals -> Vec<f64>, "a list of real numbers";
        facts: Facts -> Facts, "further facts";
    }

    /// Every entry, in order.
    pub fn entries(&self) -> Result<Vec<(String, Attr)>> {
        let (mut first, mut count) = (null(), 0);
        ffi::call_under(Permit::Nothing, || unsafe { sys::keel_facts_entries(self.as_raw(), &mut first, &mut count) })?;
        // SAFETY: entries last as long as their facts.
        let copy = |entry: &sys::keel_attr| unsafe { Some((ffi::owned_text(entry.name), Attr::from_c(entry)?)) };
        Ok(unsafe { ffi::items(first, count) }.iter().filter_map(copy).collect())
    }
}

impl fmt::Debug for Facts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.entries().unwrap_or_default()).finish()
    }
}
