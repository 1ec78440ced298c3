//! What a kernel is told, and what it plans.

use std::ffi::CStr;

use crate::{ffi, sys, DType, Error, Result, Status};

/// One use of an operator: its attributes, and its ports' types. Nothing here allocates unless it fails.
///
/// Ports count in schema order, with one for each entry of a variadic port.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a> {
    attrs: &'a [sys::keel_attr],
    inputs: Types<'a>,
    outputs: Types<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Types<'a> {
    Alone(&'a [sys::keel_tensor_type]),
    InOperands(&'a [sys::keel_operand]),
}

impl<'a> Types<'a> {
    fn len(self) -> usize {
        match self {
            Self::Alone(types) => types.len(),
            Self::InOperands(operands) => operands.len(),
        }
    }

    fn get(self, index: usize) -> Option<(DType, &'a [i64])> {
        let raw = match self {
            Self::Alone(types) => types.get(index)?,
            Self::InOperands(operands) => &operands.get(index)?.layout.type_,
        };
        (raw.dtype != sys::KEEL_DTYPE_NONE).then(|| (DType::from_code(raw.dtype), &raw.shape[..raw.rank as usize]))
    }
}

impl<'a> Args<'a> {
    pub(super) unsafe fn for_shapes(raw: &'a sys::keel_shape_args, outputs: &'a [sys::keel_tensor_type]) -> Self {
        Self {
            attrs: ffi::items(raw.attrs, (*raw.schema).attr_count),
            inputs: Types::Alone(ffi::items(raw.inputs, (*raw.schema).input_count)),
            outputs: Types::Alone(outputs),
        }
    }

    pub(super) unsafe fn for_kernel(raw: &'a sys::keel_kernel_args) -> Self {
        Self {
            attrs: ffi::items(raw.attrs, (*raw.schema).attr_count),
            inputs: Types::InOperands(ffi::items(raw.inputs, (*raw.schema).input_count)),
            outputs: Types::InOperands(ffi::items(raw.outputs, (*raw.schema).output_count)),
        }
    }

    /// The number of inputs, absent ones included.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// The number of outputs, likewise.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// An input's type and shape, unless it is absent.
    pub fn input_type(&self, index: usize) -> Option<(DType, &'a [i64])> {
        self.inputs.get(index)
    }

    /// An output's, likewise.
    pub fn output_type(&self, index: usize) -> Option<(DType, &'a [i64])> {
        self.outputs.get(index)
    }

    /// An input's shape. It fails if that is absent.
    pub fn input_shape(&self, index: usize) -> Result<&'a [i64]> {
        self.input_type(index).map(|port| port.1).ok_or_else(|| Error::argument(format!("input {index} is absent")))
    }

    /// The whole number that the attribute `name` has.
    pub fn int(&self, name: &str) -> Result<i64> {
        Ok(self.attr(name, sys::KEEL_ATTR_INT)?.integer)
    }

    /// Likewise a real number.
    pub fn real(&self, name: &str) -> Result<f64> {
        Ok(self.attr(name, sys::KEEL_ATTR_REAL)?.real)
    }

    /// Likewise text.
    pub fn text(&self, name: &str) -> Result<&'a str> {
        let text = unsafe { CStr::from_ptr(self.attr(name, sys::KEEL_ATTR_TEXT)?.text) };
        text.to_str().map_err(|_| Error::argument(format!("'{name}': expected UTF-8")))
    }

    /// Likewise a list of whole numbers.
    pub fn ints(&self, name: &str) -> Result<&'a [i64]> {
        self.attr(name, sys::KEEL_ATTR_INTS).map(|attr| unsafe { ffi::items(attr.ints, attr.count) })
    }

    /// Likewise a list of real numbers.
    pub fn reals(&self, name: &str) -> Result<&'a [f64]> {
        self.attr(name, sys::KEEL_ATTR_REALS).map(|attr| unsafe { ffi::items(attr.reals, attr.count) })
    }

    fn attr(&self, name: &str, kind: i64) -> Result<&'a sys::keel_attr> {
        let is_named = |attr: &sys::keel_attr| unsafe { CStr::from_ptr(attr.name) }.to_bytes() == name.as_bytes();
        let found = self.attrs.iter().find(|attr| attr.kind == kind && is_named(attr));
        found.ok_or_else(|| Error::new(Status::NotFound, format!("the schema has no attribute '{name}' of this kind")))
    }
}

/// How a kernel cuts up its work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// How many each phase has, for at most 8 phases. A phase's tiles run in any order, on any threads, once those of
    /// the phases before have ended.
    pub tiles: Vec<usize>,
    /// The size of [`Tile::scratch`](super::Tile::scratch), which all tiles of a run share.
    pub scratch_bytes: usize,
    /// The size of [`Tile::own_scratch`](super::Tile::own_scratch).
    pub tile_scratch_bytes: usize,
}

impl Plan {
    /// One phase of so many tiles, with no scratch.
    pub fn with_tiles(count: usize) -> Self {
        Self::with_phases([count])
    }

    /// A phase for each count of tiles, with no scratch.
    pub fn with_phases(tiles: impl Into<Vec<usize>>) -> Self {
        Self { tiles: tiles.into(), ..Self::default() }
    }

    /// Sets [`scratch_bytes`](Self::scratch_bytes).
    pub fn scratch(self, bytes: usize) -> Self {
        Self { scratch_bytes: bytes, ..self }
    }

    /// Sets [`tile_scratch_bytes`](Self::tile_scratch_bytes).
    pub fn tile_scratch(self, bytes: usize) -> Self {
        Self { tile_scratch_bytes: bytes, ..self }
    }

    pub(super) fn write_to(&self, tiling: &mut sys::keel_tiling) -> Result<()> {
        if self.tiles.len() > sys::KEEL_MAX_PHASES {
            let message = format!("expected at most {} phases, got {}", sys::KEEL_MAX_PHASES, self.tiles.len());
            return Err(Error::new(Status::LimitExceeded, message));
        }
        for (slot, &count) in tiling.tiles.iter_mut().zip(&self.tiles) {
            *slot = ffi::narrow("tiles", count)?;
        }
        tiling.scratch_bytes = ffi::narrow("scratch_bytes", self.scratch_bytes)?;
        tiling.tile_scratch_bytes = ffi::narrow("tile_scratch_bytes", self.tile_scratch_bytes)?;
        Ok(())
    }
}
