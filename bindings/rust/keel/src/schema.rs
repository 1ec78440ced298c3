//! Operators' interfaces.

use std::ptr::null;
use std::sync::Mutex;

use crate::attr::Texts;
use crate::{ffi, sys, Attr, DType, Result};

/// A registered operator's schema goes with its registration, so that is not released while one is being copied.
pub(crate) static REGISTERED_SCHEMAS: Mutex<()> = Mutex::new(());

/// The interface of an operator or a graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Schema {
    /// What it is prepared by.
    pub name: String,
    /// Markdown, whose first line is a summary.
    pub doc: String,
    /// The version that added it, packed as [`sys::KEEL_VERSION`] is.
    pub since: u64,
    /// What it reads, in order.
    pub inputs: Vec<Port>,
    /// What it writes, in order.
    pub outputs: Vec<Port>,
    /// The attributes that it takes.
    pub attrs: Vec<AttrSpec>,
    /// It is a collective, or a graph that has one, so it requires a group.
    pub is_collective: bool,
}

/// An input or output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Port {
    /// What messages call it.
    pub name: String,
    /// Its axes, such as "... d": see [`sys::keel_port::shape`].
    pub shape: String,
    /// The types that it takes.
    pub dtypes: Vec<DType>,
    /// The port whose type it has, or "".
    pub type_of: String,
    /// For an output: inputs, separated by spaces, that may be the very same elements.
    pub may_alias: String,
    /// What it means.
    pub doc: String,
    /// It may be absent.
    pub is_optional: bool,
    /// It is an output that is also read.
    pub is_in_place: bool,
    /// It is the last, and stands for one or more entries.
    pub is_variadic: bool,
}

/// An attribute that an operator takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AttrSpec {
    /// What it is set by.
    pub name: String,
    /// Its default, or only its kind if it is required.
    pub default: Attr,
    /// It has no default.
    pub is_required: bool,
    /// For text: the values allowed besides the default, separated by spaces.
    pub choices: String,
    /// For numbers: the least allowed.
    pub minimum: f64,
    /// For numbers: the most allowed.
    pub maximum: f64,
    /// What it means.
    pub doc: String,
}

impl Schema {
    /// Starts the schema of [an operator of your own](crate::custom), whose name has a dot: "acme.swish".
    pub fn new(name: &str, doc: &str, inputs: Vec<Port>, outputs: Vec<Port>, attrs: Vec<AttrSpec>) -> Self {
        Self { name: name.into(), doc: doc.into(), since: 0, inputs, outputs, attrs, is_collective: false }
    }

    /// Those of the built-in operators and of plugins' operators, sorted by name.
    pub fn list() -> Result<Vec<Self>> {
        let mut count = 0;
        let first = ffi::get_pointer(|out| unsafe { sys::keel_schema_list(out, &mut count) })?;
        // SAFETY: these last as long as the library.
        Ok(unsafe { ffi::items(first, count).iter().map(|&schema| Self::from_c(schema)).collect() })
    }

    /// That of the operator `name`.
    pub fn find(name: &str) -> Result<Self> {
        let (name, mut raw, mut registered) = (ffi::text("name", name)?, null(), None);
        ffi::call(|| {
            registered = Some(ffi::lock(&REGISTERED_SCHEMAS));
            unsafe { sys::keel_schema_find(name.as_ptr(), &mut raw) }
        })?;
        // SAFETY: the lock is still held.
        Ok(unsafe { Self::from_c(raw) })
    }

    pub(crate) unsafe fn from_c(raw: *const sys::keel_schema) -> Self {
        let raw = &*raw;
        let ports = |first, count| ffi::items(first, count).iter().map(|port| Port::from_c(port)).collect();
        Self {
            name: ffi::owned_text(raw.name),
            doc: ffi::owned_text(raw.doc),
            since: raw.since,
            inputs: ports(raw.inputs, raw.input_count),
            outputs: ports(raw.outputs, raw.output_count),
            attrs: ffi::items(raw.attrs, raw.attr_count).iter().filter_map(|spec| AttrSpec::from_c(spec)).collect(),
            is_collective: raw.flags & sys::KEEL_SCHEMA_COLLECTIVE != 0,
        }
    }

    /// Calls `body` with the schema as C has it.
    pub(crate) fn with_c<T>(&self, body: impl FnOnce(&sys::keel_schema) -> Result<T>) -> Result<T> {
        let texts = &mut Texts::default();
        let inputs = self.inputs.iter().map(|port| port.to_c(texts)).collect::<Result<Vec<_>>>()?;
        let outputs = self.outputs.iter().map(|port| port.to_c(texts)).collect::<Result<Vec<_>>>()?;
        let attrs = self.attrs.iter().map(|spec| spec.to_c(texts)).collect::<Result<Vec<_>>>()?;
        body(&sys::keel_schema {
            size: std::mem::size_of::<sys::keel_schema>(),
            name: texts.add("name", &self.name)?,
            doc: texts.add("doc", &self.doc)?,
            since: self.since,
            inputs: inputs.as_ptr(),
            input_count: inputs.len(),
            outputs: outputs.as_ptr(),
            output_count: outputs.len(),
            attrs: attrs.as_ptr(),
            attr_count: attrs.len(),
            flags: if self.is_collective { sys::KEEL_SCHEMA_COLLECTIVE } else { 0 },
        })
    }
}

impl Port {
    /// Makes a required port. Its other fields can then be set.
    pub fn new(name: &str, shape: &str, dtypes: &[DType]) -> Self {
        Self { name: name.into(), shape: shape.into(), dtypes: dtypes.to_vec(), ..Self::default() }
    }

    unsafe fn from_c(raw: &sys::keel_port) -> Self {
        Self {
            name: ffi::owned_text(raw.name),
            shape: ffi::owned_text(raw.shape),
            dtypes: (0..64).filter(|code| (raw.dtypes >> code) & 1 != 0).map(DType::from_code).collect(),
            type_of: ffi::owned_text(raw.type_of),
            may_alias: ffi::owned_text(raw.may_alias),
            doc: ffi::owned_text(raw.doc),
            is_optional: raw.flags & sys::KEEL_PORT_OPTIONAL != 0,
            is_in_place: raw.flags & sys::KEEL_PORT_IN_PLACE != 0,
            is_variadic: raw.flags & sys::KEEL_PORT_VARIADIC != 0,
        }
    }

    fn to_c(&self, texts: &mut Texts) -> Result<sys::keel_port> {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        Ok(sys::keel_port {
            name: texts.add("name", &self.name)?,
            shape: texts.add("shape", &self.shape)?,
            type_of: texts.add("type_of", &self.type_of)?,
            may_alias: texts.add("may_alias", &self.may_alias)?,
            doc: texts.add("doc", &self.doc)?,
            dtypes: self.dtypes.iter().fold(0, |bits, dtype| bits | (1 << dtype.code().clamp(0, 63))),
            flags: flag(self.is_optional, sys::KEEL_PORT_OPTIONAL)
                | flag(self.is_in_place, sys::KEEL_PORT_IN_PLACE)
                | flag(self.is_variadic, sys::KEEL_PORT_VARIADIC),
        })
    }
}

impl AttrSpec {
    /// Makes an attribute with a default and no bounds. Its other fields can then be set.
    pub fn new(name: &str, default: impl Into<Attr>) -> Self {
        Self {
            name: name.into(),
            default: default.into(),
            is_required: false,
            choices: String::new(),
            minimum: f64::NEG_INFINITY,
            maximum: f64::INFINITY,
            doc: String::new(),
        }
    }

    unsafe fn from_c(raw: &sys::keel_attr_spec) -> Option<Self> {
        Some(Self {
            name: ffi::owned_text(raw.value.name),
            default: Attr::from_c(&raw.value)?,
            is_required: raw.flags & sys::KEEL_ATTR_SPEC_REQUIRED != 0,
            choices: ffi::owned_text(raw.choices),
            minimum: raw.minimum,
            maximum: raw.maximum,
            doc: ffi::owned_text(raw.doc),
        })
    }

    fn to_c(&self, texts: &mut Texts) -> Result<sys::keel_attr_spec> {
        Ok(sys::keel_attr_spec {
            value: self.default.to_c(&self.name, texts)?,
            choices: texts.add("choices", &self.choices)?,
            doc: texts.add("doc", &self.doc)?,
            minimum: self.minimum,
            maximum: self.maximum,
            flags: if self.is_required { sys::KEEL_ATTR_SPEC_REQUIRED } else { 0 },
        })
    }
}
