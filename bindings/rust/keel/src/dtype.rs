//! The types of elements and of tensors.

use std::fmt;

use crate::{ffi, sys, Error, Result, Status};

/// A Rust type that a tensor's elements can be.
///
/// # Safety
/// It is as large as an element of `DTYPE`, has no padding, and every pattern of bits is a value.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// What Keel calls it.
    const DTYPE: DType;
}

macro_rules! dtypes {
    ($($name:ident = $code:ident, $text:literal, $element:ty;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("Elements are [`", stringify!($element), "`].")] $name,)*
            /// A type from a later version of the library.
            Other(i32),
        }

        impl DType {
            /// The type that a `keel_dtype` stands for.
            pub fn from_code(code: sys::keel_dtype) -> Self {
                match code {
                    $(sys::$code => Self::$name,)*
                    _ => Self::Other(code),
                }
            }

            /// Its `keel_dtype`.
            #[inline]
            pub fn code(self) -> sys::keel_dtype {
                match self {
                    $(Self::$name => sys::$code,)*
                    Self::Other(code) => code,
                }
            }

            /// The bytes in one element, or 0 for a type that the library does not have.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$name => std::mem::size_of::<$element>(),)*
                    Self::Other(code) => sys::load().map_or(0, |()| unsafe { sys::keel_dtype_size(code) }),
                }
            }
        }

        impl fmt::Display for DType {
            /// Its name, such as `bf16`.
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => formatter.write_str($text),)*
                    Self::Other(code) if sys::load().is_ok() => {
                        formatter.write_str(&unsafe { ffi::owned_text(sys::keel_dtype_name(code)) })
                    }
                    Self::Other(_) => formatter.write_str("unknown"),
                }
            }
        }

        // SAFETY: each is a plain number.
        $(unsafe impl Element for $element {
            const DTYPE: DType = DType::$name;
        })*
    };
}

dtypes! {
    F32 = KEEL_F32, "f32", f32;
    F16 = KEEL_F16, "f16", F16;
    Bf16 = KEEL_BF16, "bf16", Bf16;
    F64 = KEEL_F64, "f64", f64;
    I8 = KEEL_I8, "i8", i8;
    U8 = KEEL_U8, "u8", u8;
    I32 = KEEL_I32, "i32", i32;
    I64 = KEEL_I64, "i64", i64;
    Bool = KEEL_BOOL, "bool", Bool;
}

impl DType {
    pub(crate) fn expect<T: Element>(self, argument: &str) -> Result<()> {
        if self == T::DTYPE {
            return Ok(());
        }
        Err(Error::argument(format!("{argument}: its elements are {self}, not {}", T::DTYPE)))
    }
}

/// The bits of an IEEE half-precision number. The operator `elementwise` casts to and from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct F16(pub u16);

/// The bits of a bfloat16, which are the upper half of an `f32`'s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Bf16(pub u16);

/// A byte that is true unless it is 0. Rust's `bool` may only be 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

/// A tensor's type and shape, without its data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    /// The type of its elements.
    pub dtype: DType,
    /// Its sizes, slowest axis first. In a graph, one that is known only at run time is -1.
    pub shape: Vec<i64>,
}

impl TensorType {
    /// Makes one.
    pub fn new(dtype: DType, shape: &[i64]) -> Self {
        Self { dtype, shape: shape.to_vec() }
    }

    /// The shape as a tensor takes it. It fails if a size is open.
    pub fn sizes(&self) -> Result<Vec<usize>> {
        let open = |_| Error::argument(format!("the shape {:?} has a size that is not known yet", self.shape));
        self.shape.iter().map(|&size| size.try_into().map_err(open)).collect()
    }

    /// Gives `None` for an absent tensor.
    pub(crate) fn from_c(raw: &sys::keel_tensor_type) -> Option<Self> {
        let is_present = raw.dtype != sys::KEEL_DTYPE_NONE;
        is_present.then(|| Self::new(DType::from_code(raw.dtype), &raw.shape[..raw.rank as usize]))
    }

    pub(crate) fn to_c(&self) -> Result<sys::keel_tensor_type> {
        let rank = self.shape.len();
        let mut raw = sys::keel_tensor_type { dtype: self.dtype.code(), rank: rank as i32, ..Default::default() };
        let too_many = || format!("shape: expected at most {} axes, got {rank}", sys::KEEL_MAX_RANK);
        let shape = raw.shape.get_mut(..rank).ok_or_else(|| Error::new(Status::LimitExceeded, too_many()))?;
        shape.copy_from_slice(&self.shape);
        Ok(raw)
    }
}
