//! A type for each built-in operator, written from its schema.
//!
//! `new` takes the required attributes, and a method sets each of the others. `prepare` gives a [`Prepared`], whose
//! `tensors` and `slices` take the required ports; `node` takes them as a graph's values. All three give a [`Binding`],
//! which has a method for each optional port.
//!
//! ```
//! use keel::{ops, Device, Input, Output, Tensor};
//!
//! let host = Device::open("host", &[])?;
//! let weight = Tensor::from_vec(&host, vec![1.0f32, 2.0], &[1, 2])?;
//! let layer = ops::Linear::new().constant_weight(&weight).prepare(&host)?;
//!
//! let mut y = [0.0f32];
//! layer
//!     .slices(Input::new(&[3.0f32, 4.0], &[1, 2]), None, Output::new(&mut y, &[1, 1]))
//!     .bias(Input::new(&[0.5f32], &[1]))
//!     .call()?;
//! assert_eq!(y, [11.5]);
//! # Ok::<(), keel::Error>(())
//! ```

use std::marker::PhantomData;
use std::ops::Deref;

use crate::ffi::without_absent_tail;
use crate::{Attr, Graph, Input, Op, Output, Queue, Result, Target, Tensor, Value, When};

macro_rules! operator {
    ($(#[$doc:meta])* $name:ident = $text:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Vec<(&'static str, Attr)>);

        impl $name {
            /// The operator's name.
            pub const NAME: &'static str = $text;

            /// Prepares it for `device`.
            pub fn prepare(&self, device: &crate::Device) -> crate::Result<Prepared<Self>> {
                Op::new(device, $text, &self.0).map(Prepared::new)
            }

            fn with(mut self, name: &'static str, value: impl Into<Attr>) -> Self {
                super::set(&mut self.0, name, value.into());
                self
            }

            fn into_node(self) -> Node {
                Node { name: $text, attrs: self.0 }
            }
        }
    };
}

macro_rules! collective {
    ($name:ident) => {
        impl $name {
            /// Prepares it for the ranks of `group`.
            pub fn prepare_for(&self, group: &crate::Group) -> crate::Result<Prepared<Self>> {
                self.clone().with("group", group).prepare(group.device())
            }
        }
    };
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident: $($choice:ident = $text:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $choice,)*
        }

        impl From<$name> for Attr {
            fn from(choice: $name) -> Self {
                Self::from(match choice { $($name::$choice => $text,)* })
            }
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::needless_lifetimes, clippy::new_without_default, clippy::too_many_arguments, clippy::type_complexity)]
mod generated;
pub use generated::*;

fn set(attrs: &mut Vec<(&'static str, Attr)>, name: &'static str, value: Attr) {
    attrs.retain(|attr| attr.0 != name);
    attrs.push((name, value));
}

/// The ports of an operator whose last is variadic.
fn spread<T, const N: usize>(fixed: [Option<T>; N], entries: impl IntoIterator<Item = T>) -> Vec<Option<T>> {
    fixed.into_iter().chain(entries.into_iter().map(Some)).collect()
}

/// The [`Op`] of the operator `K`.
#[derive(Clone, Debug)]
pub struct Prepared<K>(Op, PhantomData<K>);

impl<K> Prepared<K> {
    fn new(op: Op) -> Self {
        Self(op, PhantomData)
    }
}

impl<K> Deref for Prepared<K> {
    type Target = Op;

    fn deref(&self) -> &Op {
        &self.0
    }
}

/// An operator and its attributes, on their way into a graph.
#[derive(Debug)]
pub struct Node {
    name: &'static str,
    attrs: Vec<(&'static str, Attr)>,
}

/// The operator `K` with its ports: tensors to `run` on, slices to `call` on, or values to `add_to` a graph.
#[derive(Debug)]
#[must_use = "nothing happens until `run`, `call` or `add_to`"]
pub struct Binding<K, On, Inputs, Outputs> {
    on: On,
    inputs: Inputs,
    outputs: Outputs,
    operator: PhantomData<K>,
}

impl<K, On, Inputs, Outputs> Binding<K, On, Inputs, Outputs> {
    fn new(on: On, inputs: Inputs, outputs: Outputs) -> Self {
        Self { on, inputs, outputs, operator: PhantomData }
    }
}

impl<'a, K, Inputs: IntoIterator, Outputs: IntoIterator> Binding<K, &'a Op, Inputs, Outputs> {
    /// As [`Op::run`].
    pub fn run<W: When>(self, when: W) -> Result<W::Output>
    where
        Inputs::Item: Into<Option<&'a Tensor>>,
        Outputs::Item: Into<Option<&'a Tensor>>,
    {
        self.on.run(self.inputs, self.outputs, when)
    }

    /// As [`Op::reserve`].
    pub fn reserve(self, queue: Option<&Queue>) -> Result<()>
    where
        Inputs::Item: Into<Option<&'a Tensor>>,
        Outputs::Item: Into<Option<&'a Tensor>>,
    {
        self.on.reserve(self.inputs, self.outputs, queue)
    }

    /// As [`Op::call`].
    pub fn call(self) -> Result<()>
    where
        Inputs::Item: Into<Option<Input<'a>>>,
        Outputs::Item: Into<Option<Output<'a>>>,
    {
        self.on.call(self.inputs, self.outputs)
    }

    /// As [`Op::reserve_call`].
    pub fn reserve_call(self) -> Result<()>
    where
        Inputs::Item: Into<Option<Input<'a>>>,
        Outputs::Item: Into<Option<Output<'a>>>,
    {
        self.on.reserve_call(self.inputs, self.outputs)
    }
}

impl<K, Inputs: AsRef<[Option<Value>]>, const N: usize> Binding<K, Node, Inputs, [Option<Target>; N]> {
    /// Adds the node, and gives a value for each output. One that was not asked for is [`Value::NONE`]. End a pattern
    /// with `..`, since later versions may add outputs.
    pub fn add_to(self, graph: &Graph) -> Result<[Value; N]> {
        let values = self.on.add_to(graph, self.inputs.as_ref(), &self.outputs)?;
        Ok(std::array::from_fn(|index| values.get(index).copied().unwrap_or(Value::NONE)))
    }
}

impl<K, Inputs: AsRef<[Option<Value>]>> Binding<K, Node, Inputs, Vec<Option<Target>>> {
    /// Adds the node, and gives a value for each output.
    pub fn add_to(self, graph: &Graph) -> Result<Vec<Value>> {
        self.on.add_to(graph, self.inputs.as_ref(), &self.outputs)
    }
}

impl Node {
    fn add_to(&self, graph: &Graph, inputs: &[Option<Value>], targets: &[Option<Target>]) -> Result<Vec<Value>> {
        let (inputs, targets) =
            (without_absent_tail(inputs, Option::is_none), without_absent_tail(targets, Option::is_none));
        let inputs: Vec<_> = inputs.iter().map(|input| input.unwrap_or(Value::NONE)).collect();
        let targets: Vec<_> = targets.iter().map(|target| target.unwrap_or(Target::None)).collect();
        graph.node(self.name, &self.attrs, &inputs, &targets)
    }
}
