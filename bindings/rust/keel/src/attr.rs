//! Named values: options, operators' attributes and facts.

use std::ffi::CString;

use crate::handle::Handle;
use crate::{ffi, sys, DType, Facts, Group, Result, Tensor};

/// A list of named values, such as `&[("threads", 1.into())]`.
pub type Options<'a> = &'a [(&'a str, Attr)];

/// The value of an option, an attribute or a fact.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attr {
    /// A whole number. A flag is 0 or 1.
    Int(i64),
    /// A real number.
    Real(f64),
    /// Text.
    Text(String),
    /// A list of whole numbers.
    Ints(Vec<i64>),
    /// A list of real numbers.
    Reals(Vec<f64>),
    /// An operator's constant.
    Tensor(Tensor),
    /// A collective's group.
    Group(Group),
    /// Facts within facts.
    Facts(Facts),
}

macro_rules! conversions {
    ($($source:ty => $kind:ident($convert:expr),)*) => {$(
        impl From<$source> for Attr {
            fn from(value: $source) -> Self {
                Self::$kind($convert(value))
            }
        }
    )*};
}

conversions! {
    bool => Int(i64::from),
    i32 => Int(i64::from),
    u32 => Int(i64::from),
    i64 => Int(i64::from),
    usize => Int(|value| i64::try_from(value).unwrap_or(i64::MAX)),
    std::time::Duration => Int(ffi::nanoseconds),
    f32 => Real(f64::from),
    f64 => Real(f64::from),
    &str => Text(String::from),
    String => Text(String::from),
    DType => Text(|dtype: DType| dtype.to_string()),
    &[i64] => Ints(Vec::from),
    Vec<i64> => Ints(Vec::from),
    &[f64] => Reals(Vec::from),
    Vec<f64> => Reals(Vec::from),
    &Tensor => Tensor(Tensor::clone),
    &Group => Group(Group::clone),
}

impl Attr {
    /// Copies an entry of some facts or of a schema. It is `None` for a kind from a later version.
    pub(crate) unsafe fn from_c(raw: &sys::keel_attr) -> Option<Self> {
        Some(match raw.kind {
            sys::KEEL_ATTR_INT => Self::Int(raw.integer),
            sys::KEEL_ATTR_REAL => Self::Real(raw.real),
            sys::KEEL_ATTR_TEXT if raw.text.is_null() => Self::Text(String::new()),
            sys::KEEL_ATTR_TEXT => Self::Text(ffi::owned_text(raw.text)),
            sys::KEEL_ATTR_INTS => Self::Ints(ffi::items(raw.ints, raw.count).to_vec()),
            sys::KEEL_ATTR_REALS => Self::Reals(ffi::items(raw.reals, raw.count).to_vec()),
            sys::KEEL_ATTR_HANDLE if !raw.handle.is_null() => {
                Self::Facts(Facts::new(Handle::retain(raw.handle.cast())))
            }
            _ => return None,
        })
    }

    /// The result points into `self` and `texts`.
    pub(crate) fn to_c(&self, name: &str, texts: &mut Texts) -> Result<sys::keel_attr> {
        let mut raw = sys::keel_attr { name: texts.add("name", name)?, ..Default::default() };
        match self {
            Self::Int(value) => (raw.kind, raw.integer) = (sys::KEEL_ATTR_INT, *value),
            Self::Real(value) => (raw.kind, raw.real) = (sys::KEEL_ATTR_REAL, *value),
            Self::Text(value) => (raw.kind, raw.text) = (sys::KEEL_ATTR_TEXT, texts.add(name, value)?),
            Self::Ints(list) => (raw.kind, raw.ints, raw.count) = (sys::KEEL_ATTR_INTS, list.as_ptr(), list.len()),
            Self::Reals(list) => (raw.kind, raw.reals, raw.count) = (sys::KEEL_ATTR_REALS, list.as_ptr(), list.len()),
            Self::Tensor(tensor) => (raw.kind, raw.handle) = (sys::KEEL_ATTR_HANDLE, tensor.as_raw().cast()),
            Self::Group(group) => (raw.kind, raw.handle) = (sys::KEEL_ATTR_HANDLE, group.as_raw().cast()),
            Self::Facts(facts) => (raw.kind, raw.handle) = (sys::KEEL_ATTR_HANDLE, facts.as_raw().cast()),
        }
        Ok(raw)
    }
}

/// Keeps the C copies of texts for the length of a call.
#[derive(Default)]
pub(crate) struct Texts(Vec<CString>);

impl Texts {
    pub(crate) fn add(&mut self, argument: &str, value: &str) -> Result<*const std::os::raw::c_char> {
        self.0.push(ffi::text(argument, value)?);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }
}

/// Calls `body` with the options as a C array.
pub(crate) fn with_options<T>(
    options: Options,
    body: impl FnOnce(*const sys::keel_attr, usize) -> Result<T>,
) -> Result<T> {
    let mut texts = Texts::default();
    let raw = to_array(options, &mut texts)?;
    body(raw.as_ptr(), raw.len())
}

fn to_array(options: Options, texts: &mut Texts) -> Result<Vec<sys::keel_attr>> {
    options.iter().map(|(name, value)| value.to_c(name, texts)).collect()
}
