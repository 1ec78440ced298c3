// Written by bindings/generate from Keel's headers and schemas. Do not edit.

use super::{Binding, Node, Prepared};
use crate::{Attr, DType, Op, Input, Output, Target, Tensor, Value};

operator! {
    /// Applies a non-linearity, optionally gated.
    ///
    /// `y = f(x)`, or `f(x)·up`. With `gated`, `x` splits into halves `a, b` on `axis` and `y = f(a)·b`. With σ the logistic
    /// function, `silu` is `x·σ(beta·x)`, `gelu` is `½x(1 + erf(x/√2))`, `gelu_tanh` is
    /// `½x(1 + tanh(√(2/π)(x + 0.044715x³)))` and `quick_gelu` is `x·σ(1.702x)`. `softplus` is
    /// `ln(1 + exp(beta·x))/beta`. Below 0, `leaky_relu` is `negative_slope·x` and `elu` is `beta·(exp(x) − 1)`; elsewhere both
    /// are `x`. Large finite inputs never give NaN.
    Activation = "activation"
}
choices! {
    /// The values of `kind` in [`Activation`].
    ActivationKind:
    Relu = "relu",
    Sigmoid = "sigmoid",
    Tanh = "tanh",
    Log = "log",
    Silu = "silu",
    Gelu = "gelu",
    GeluTanh = "gelu_tanh",
    QuickGelu = "quick_gelu",
    LeakyRelu = "leaky_relu",
    Elu = "elu",
    Softplus = "softplus",
}
impl Activation {
    /// Starts from the default attributes.
    /// - `kind`: The function f.
    pub fn new(kind: ActivationKind) -> Self { Self(Vec::new()).with("kind", kind) }
    /// The slope inside `silu` and `softplus`, and the depth of `elu`. Not 0 for `softplus`. The default is `1.0`.
    pub fn beta(self, value: f64) -> Self { self.with("beta", value) }
    /// Takes the gate and its factor from the two halves of `x`. The default is `false`.
    pub fn gated(self, value: bool) -> Self { self.with("gated", value) }
    /// The axis that `gated` splits. The default is `-1`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// The slope of `leaky_relu` below 0. The default is `0.01`.
    pub fn negative_slope(self, value: f64) -> Self { self.with("negative_slope", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `up` a constant, as [`Op::new`] describes.
    pub fn constant_up(self, tensor: &Tensor) -> Self { self.with("up", tensor) }
    /// Describes a node of a graph.
    /// - `x`: With `gated`, its size on `axis` is even. (`[...]`, f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<Activation, Node, [Option<Value>; 2], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), None], [Some(Target::New)])
    }
}
impl Prepared<Activation> {
    /// Gives a run its tensors.
    /// - `x`: With `gated`, its size on `axis` is even. (`[...]`, f32, f16, bf16)
    /// - `y`: The shape of `x`, halved on `axis` with `gated`. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Activation, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: With `gated`, its size on `axis` is even. (`[...]`, f32, f16, bf16)
    /// - `y`: The shape of `x`, halved on `axis` with `gated`. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Activation, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), None], [Some(y)])
    }
}
impl<On, I, O> Binding<Activation, On, [Option<I>; 2], [Option<O>; 1]> {
    /// Multiplies the result. Not with `gated`. (`[...]`, f32, f16, bf16)
    pub fn up(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// The shape of `x`, halved on `axis` with `gated`. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Joins every rank's tensor along an axis, in rank order.
    ///
    /// The tensors have one shape; for unequal ones, use `all_to_all`. On the host, `x` may be this rank's slice of `y`.
    AllGather = "all_gather"
}
collective!(AllGather);
impl AllGather {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// A negative one counts from the end. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<AllGather, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<AllGather> {
    /// Gives a run its tensors.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Like `x`, with `axis` longer by the number of ranks. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<AllGather, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Like `x`, with `axis` longer by the number of ranks. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<AllGather, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<AllGather, On, [Option<I>; 1], [Option<O>; 1]> {
    /// Like `x`, with `axis` longer by the number of ranks. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Combines every rank's tensor, element by element.
    ///
    /// Every rank gets the same bits. Like every collective, it requires `group`.
    AllReduce = "all_reduce"
}
collective!(AllReduce);
choices! {
    /// The values of `op` in [`AllReduce`].
    AllReduceOp:
    Sum = "sum",
    Prod = "prod",
    Min = "min",
    Max = "max",
}
impl AllReduce {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. The default is `sum`.
    pub fn op(self, value: AllReduceOp) -> Self { self.with("op", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    pub fn node(self, x: Value) -> Binding<AllReduce, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<AllReduce> {
    /// Gives a run its tensors.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: The result. (`[...]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<AllReduce, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: The result. (`[...]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<AllReduce, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<AllReduce, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The result. (`[...]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Cuts a tensor into one part for each rank, and joins the parts that come from each.
    ///
    /// Without `send_counts` the parts are equal, so the number of ranks must divide `split_axis`.
    AllToAll = "all_to_all"
}
collective!(AllToAll);
impl AllToAll {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Along which `x` is cut. The default is `0`.
    pub fn split_axis(self, value: i64) -> Self { self.with("split_axis", value) }
    /// Along which the parts are joined. The default is `0`.
    pub fn concat_axis(self, value: i64) -> Self { self.with("concat_axis", value) }
    /// Each rank's part, as its size along `split_axis`. They add up to that axis.
    pub fn send_counts(self, value: &[i64]) -> Self { self.with("send_counts", value) }
    /// The part from each rank, as its size along `concat_axis`. If empty, each is like this rank's own.
    pub fn recv_counts(self, value: &[i64]) -> Self { self.with("recv_counts", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<AllToAll, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<AllToAll> {
    /// Gives a run its tensors.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The parts for this rank, in rank order. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<AllToAll, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The parts for this rank, in rank order. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<AllToAll, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<AllToAll, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The parts for this rank, in rank order. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Copies the elements that some sizes and strides pick.
    ///
    /// `y[i] = flat(x)[offset + Σ i_k·stride_k]`, where `flat(x)` is `x` in row-major order, whatever its own strides.
    /// Elements may be picked more than once. Reaching past the end of `x` is refused.
    AsStrided = "as_strided"
}
impl AsStrided {
    /// Starts from the default attributes.
    /// - `size`: The shape of `y`.
    /// - `stride`: In elements, one for each axis of `y`.
    pub fn new(size: &[i64], stride: &[i64]) -> Self { Self(Vec::new()).with("size", size).with("stride", stride) }
    /// The first element. The default is `0`.
    pub fn offset(self, value: i64) -> Self { self.with("offset", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<AsStrided, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<AsStrided> {
    /// Gives a run its tensors.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its shape is `size`. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<AsStrided, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its shape is `size`. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<AsStrided, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<AsStrided, On, [Option<I>; 1], [Option<O>; 1]> {
    /// Its shape is `size`. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Ends once every rank has come to it.
    Barrier = "barrier"
}
collective!(Barrier);
impl Barrier {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Describes a node of a graph.
    pub fn node(self) -> Binding<Barrier, Node, [Option<Value>; 0], [Option<Target>; 0]> {
        Binding::new(self.into_node(), [], [])
    }
}
impl Prepared<Barrier> {
    /// Gives a run its tensors.
    pub fn tensors<'a>(&'a self) -> Binding<Barrier, &'a Op, [Option<&'a Tensor>; 0], [Option<&'a Tensor>; 0]> {
        Binding::new(self, [], [])
    }
    /// Gives a run borrowed memory.
    pub fn slices<'a>(&'a self) -> Binding<Barrier, &'a Op, [Option<Input<'a>>; 0], [Option<Output<'a>>; 0]> {
        Binding::new(self, [], [])
    }
}

operator! {
    /// Gives every rank the root's tensor.
    Broadcast = "broadcast"
}
collective!(Broadcast);
impl Broadcast {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The rank that sends. The default is `0`.
    pub fn root(self, value: i64) -> Self { self.with("root", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Only the root's elements are read. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<Broadcast, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Broadcast> {
    /// Gives a run its tensors.
    /// - `x`: Only the root's elements are read. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The root's `x`. (`[...]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Broadcast, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Only the root's elements are read. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The root's `x`. (`[...]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Broadcast, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Broadcast, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The root's `x`. (`[...]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Joins tensors along one axis.
    ///
    /// They have one type and rank, and agree on every other axis. Some may be empty.
    Concat = "concat"
}
impl Concat {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis that they are joined along. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Describes a node of a graph.
    /// - `x`: One or more, each with at least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: impl IntoIterator<Item = Value>) -> Binding<Concat, Node, Vec<Option<Value>>, [Option<Target>; 1]> {
        Binding::new(self.into_node(), super::spread([], x), [Some(Target::New)])
    }
}
impl Prepared<Concat> {
    /// Gives a run its tensors.
    /// - `x`: One or more, each with at least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its size on the axis is the sum of theirs. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn tensors<'a>(&'a self, x: impl IntoIterator<Item = &'a Tensor>, y: &'a Tensor) -> Binding<Concat, &'a Op, Vec<Option<&'a Tensor>>, [Option<&'a Tensor>; 1]> {
        Binding::new(self, super::spread([], x), [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: One or more, each with at least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its size on the axis is the sum of theirs. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn slices<'a>(&'a self, x: impl IntoIterator<Item = Input<'a>>, y: Output<'a>) -> Binding<Concat, &'a Op, Vec<Option<Input<'a>>>, [Option<Output<'a>>; 1]> {
        Binding::new(self, super::spread([], x), [Some(y)])
    }
}
impl<On, I, O> Binding<Concat, On, Vec<Option<I>>, [Option<O>; 1]> {
    /// Its size on the axis is the sum of theirs. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Running sums along one axis.
    ///
    /// `y[i] = x[0] + … + x[i]`. For floats, groups of four are summed in f32 and their total is carried in f64, so a long
    /// axis loses little. Integers wrap.
    Cumsum = "cumsum"
}
impl Cumsum {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis that is summed along. The default is `-1`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Leaves each element out of its own sum, so that the first is 0. The default is `false`.
    pub fn exclusive(self, value: bool) -> Self { self.with("exclusive", value) }
    /// Sums from the end. The default is `false`.
    pub fn reverse(self, value: bool) -> Self { self.with("reverse", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16, i32, i64)
    pub fn node(self, x: Value) -> Binding<Cumsum, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Cumsum> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16, i32, i64)
    /// - `y`: The sums. (`[...]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Cumsum, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16, i32, i64)
    /// - `y`: The sums. (`[...]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Cumsum, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Cumsum, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The sums. (`[...]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Turns 8-bit or 4-bit codes into floats.
    ///
    /// `y = (q − zero)·scale`, as ONNX's DequantizeLinear.
    Dequantize = "dequantize"
}
impl Dequantize {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low. The default is `8`.
    pub fn bits(self, value: i64) -> Self { self.with("bits", value) }
    /// How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits. The default is `0`.
    pub fn block(self, value: i64) -> Self { self.with("block", value) }
    /// The result's type. The default is `f32`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `scale` a constant, as [`Op::new`] describes.
    pub fn constant_scale(self, tensor: &Tensor) -> Self { self.with("scale", tensor) }
    /// Makes the input `zero` a constant, as [`Op::new`] describes.
    pub fn constant_zero(self, tensor: &Tensor) -> Self { self.with("zero", tensor) }
    /// Describes a node of a graph.
    /// - `q`: i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (`[... ?]`, i8, u8)
    /// - `scale`: Broadcasts to \[..., K\], or with `block` to \[..., K/block\]. (f32, f16, bf16)
    pub fn node(self, q: Value, scale: Value) -> Binding<Dequantize, Node, [Option<Value>; 3], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(q), Some(scale), None], [Some(Target::New)])
    }
}
impl Prepared<Dequantize> {
    /// Gives a run its tensors.
    /// - `q`: i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (`[... ?]`, i8, u8)
    /// - `scale`: Broadcasts to \[..., K\], or with `block` to \[..., K/block\]. (f32, f16, bf16)
    /// - `y`: \[..., K\]. (f32, f16, bf16)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, scale: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<Dequantize, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(q), scale.into(), None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `q`: i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (`[... ?]`, i8, u8)
    /// - `scale`: Broadcasts to \[..., K\], or with `block` to \[..., K/block\]. (f32, f16, bf16)
    /// - `y`: \[..., K\]. (f32, f16, bf16)
    pub fn slices<'a>(&'a self, q: Input<'a>, scale: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<Dequantize, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(q), scale.into(), None], [Some(y)])
    }
}
impl<On, I, O> Binding<Dequantize, On, [Option<I>; 3], [Option<O>; 1]> {
    /// The code of 0, one to a byte. Broadcasts as `scale` does. (i8)
    pub fn zero(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// \[..., K\]. (f32, f16, bf16)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Builds the tables of `rope` for packed sequences.
    ///
    /// Each angle is the f32 product `positions[t]·inv_freq[sequence(t), i]`. Without `inv_freq`, R is `dim` and
    /// `inv_freq[i] = b^(−2i/R)`. There `b` is `base`, except that when a sequence's largest position + 1 is
    /// `L > max_position > 0`, `b = base·(factor·L/max_position − factor + 1)^(R/(R−2))`.
    DynamicNtk = "dynamic_ntk"
}
impl DynamicNtk {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// R, the channels that are rotated. Even; required without `inv_freq`. The default is `0`.
    pub fn dim(self, value: i64) -> Self { self.with("dim", value) }
    /// Often called theta. The default is `10000.0`.
    pub fn base(self, value: f64) -> Self { self.with("base", value) }
    /// How much the base grows past `max_position`. The default is `1.0`.
    pub fn factor(self, value: f64) -> Self { self.with("factor", value) }
    /// The trained length. 0 turns the scaling off. The default is `0`.
    pub fn max_position(self, value: i64) -> Self { self.with("max_position", value) }
    /// The tables' type. The default is `f32`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// Makes the input `positions` a constant, as [`Op::new`] describes.
    pub fn constant_positions(self, tensor: &Tensor) -> Self { self.with("positions", tensor) }
    /// Makes the input `seq_lens` a constant, as [`Op::new`] describes.
    pub fn constant_seq_lens(self, tensor: &Tensor) -> Self { self.with("seq_lens", tensor) }
    /// Makes the input `inv_freq` a constant, as [`Op::new`] describes.
    pub fn constant_inv_freq(self, tensor: &Tensor) -> Self { self.with("inv_freq", tensor) }
    /// Describes a node of a graph.
    /// - `positions`: Each token's position in its sequence. (`[T]`, i32, i64)
    pub fn node(self, positions: Value) -> Binding<DynamicNtk, Node, [Option<Value>; 3], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(positions), None, None], [Some(Target::New), Some(Target::New)])
    }
}
impl Prepared<DynamicNtk> {
    /// Gives a run its tensors.
    /// - `positions`: Each token's position in its sequence. (`[T]`, i32, i64)
    /// - `cos`: Of the type that `dtype` says. (`[T F]`, f32, f16, bf16)
    /// - `sin`: Likewise. (`[T F]`, f32, f16, bf16)
    pub fn tensors<'a>(&'a self, positions: &'a Tensor, cos: &'a Tensor, sin: &'a Tensor) -> Binding<DynamicNtk, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(positions), None, None], [Some(cos), Some(sin)])
    }
    /// Gives a run borrowed memory.
    /// - `positions`: Each token's position in its sequence. (`[T]`, i32, i64)
    /// - `cos`: Of the type that `dtype` says. (`[T F]`, f32, f16, bf16)
    /// - `sin`: Likewise. (`[T F]`, f32, f16, bf16)
    pub fn slices<'a>(&'a self, positions: Input<'a>, cos: Output<'a>, sin: Output<'a>) -> Binding<DynamicNtk, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(positions), None, None], [Some(cos), Some(sin)])
    }
}
impl<On, I, O> Binding<DynamicNtk, On, [Option<I>; 3], [Option<O>; 2]> {
    /// Tokens per sequence, which sum to T. Absent means one sequence. (`[B]`, i32, i64)
    pub fn seq_lens(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// One row for all sequences, or one for each. F is R/2. (`[? F]`, f32, f16, bf16)
    pub fn inv_freq(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Of the type that `dtype` says. (`[T F]`, f32, f16, bf16)
    pub fn cos(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// Likewise. (`[T F]`, f32, f16, bf16)
    pub fn sin(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Applies one function to each element, with NumPy's broadcasting.
    ///
    /// | `op` | Operands | Types |
    /// |---|---|---|
    /// | `cast` | `a` | any to any; to an integer it truncates and saturates, and NaN gives 0 |
    /// | `neg abs` | `a` | floats, integers |
    /// | `exp log sqrt rsqrt sin cos tanh` | `a` | floats |
    /// | `add sub mul min max pow` | `a, b` | floats, integers |
    /// | `div` | `a, b` | floats |
    /// | `equal less greater` | `a, b` | floats, integers, bool; the result is bool |
    /// | `and or` | `a, b` | likewise; any value but 0 is true |
    /// | `not` | `a` | likewise |
    /// | `where` | `a ? b : c` | `a` is bool; `b` and `c` are of any one type |
    ///
    /// Types are never promoted, and `scalar` stands in for an absent `b`. Integer arithmetic and casts between integers
    /// wrap. An integer to a negative power is truncated, and 0 to a negative power gives 0. `min` and `max` propagate NaN.
    Elementwise = "elementwise"
}
choices! {
    /// The values of `op` in [`Elementwise`].
    ElementwiseOp:
    Cast = "cast",
    Neg = "neg",
    Abs = "abs",
    Exp = "exp",
    Log = "log",
    Sqrt = "sqrt",
    Rsqrt = "rsqrt",
    Sin = "sin",
    Cos = "cos",
    Tanh = "tanh",
    Add = "add",
    Sub = "sub",
    Mul = "mul",
    Div = "div",
    Min = "min",
    Max = "max",
    Pow = "pow",
    Equal = "equal",
    Less = "less",
    Greater = "greater",
    And = "and",
    Or = "or",
    Not = "not",
    Where = "where",
}
impl Elementwise {
    /// Starts from the default attributes.
    /// - `op`: The function.
    pub fn new(op: ElementwiseOp) -> Self { Self(Vec::new()).with("op", op) }
    /// Stands in for `b`. With integers it must be a whole number. The default is `0.0`.
    pub fn scalar(self, value: f64) -> Self { self.with("scalar", value) }
    /// The result's type. Only `cast` can change it; empty keeps it.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// Makes the input `a` a constant, as [`Op::new`] describes.
    pub fn constant_a(self, tensor: &Tensor) -> Self { self.with("a", tensor) }
    /// Makes the input `b` a constant, as [`Op::new`] describes.
    pub fn constant_b(self, tensor: &Tensor) -> Self { self.with("b", tensor) }
    /// Makes the input `c` a constant, as [`Op::new`] describes.
    pub fn constant_c(self, tensor: &Tensor) -> Self { self.with("c", tensor) }
    /// Describes a node of a graph.
    /// - `a`: The first operand. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, a: Value) -> Binding<Elementwise, Node, [Option<Value>; 3], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(a), None, None], [Some(Target::New)])
    }
}
impl Prepared<Elementwise> {
    /// Gives a run its tensors.
    /// - `a`: The first operand. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The operands' shapes, broadcast together. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn tensors<'a>(&'a self, a: &'a Tensor, y: &'a Tensor) -> Binding<Elementwise, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(a), None, None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `a`: The first operand. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The operands' shapes, broadcast together. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn slices<'a>(&'a self, a: Input<'a>, y: Output<'a>) -> Binding<Elementwise, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(a), None, None], [Some(y)])
    }
}
impl<On, I, O> Binding<Elementwise, On, [Option<I>; 3], [Option<O>; 1]> {
    /// The second operand. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn b(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// The third operand, of `where`. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn c(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// The operands' shapes, broadcast together. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Merges the results of attention over disjoint sets of keys.
    ///
    /// `lse_out = ln Σ exp(lse[p])` and `y = Σ exp(lse[p] − lse_out)·parts[p]`. A part whose `lse` is −∞ is ignored, whatever
    /// it holds. If all are, `y = 0` and `lse_out = −∞`.
    FaUpdate = "fa_update"
}
impl FaUpdate {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Makes the input `parts` a constant, as [`Op::new`] describes.
    pub fn constant_parts(self, tensor: &Tensor) -> Self { self.with("parts", tensor) }
    /// Makes the input `lse` a constant, as [`Op::new`] describes.
    pub fn constant_lse(self, tensor: &Tensor) -> Self { self.with("lse", tensor) }
    /// Describes a node of a graph.
    /// - `parts`: The `y` of each set. (`[P ... D]`, f32, f16, bf16)
    /// - `lse`: The `lse` of each. (`[P ...]`, f32)
    pub fn node(self, parts: Value, lse: Value) -> Binding<FaUpdate, Node, [Option<Value>; 2], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(parts), Some(lse)], [Some(Target::New), None])
    }
}
impl Prepared<FaUpdate> {
    /// Gives a run its tensors.
    /// - `parts`: The `y` of each set. (`[P ... D]`, f32, f16, bf16)
    /// - `lse`: The `lse` of each. (`[P ...]`, f32)
    /// - `y`: The result over all the keys. (`[... D]`, the type of `parts`)
    pub fn tensors<'a>(&'a self, parts: &'a Tensor, lse: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<FaUpdate, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(parts), lse.into()], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `parts`: The `y` of each set. (`[P ... D]`, f32, f16, bf16)
    /// - `lse`: The `lse` of each. (`[P ...]`, f32)
    /// - `y`: The result over all the keys. (`[... D]`, the type of `parts`)
    pub fn slices<'a>(&'a self, parts: Input<'a>, lse: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<FaUpdate, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(parts), lse.into()], [Some(y), None])
    }
}
impl<On, I, O> Binding<FaUpdate, On, [Option<I>; 2], [Option<O>; 2]> {
    /// The result over all the keys. (`[... D]`, the type of `parts`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// Its `lse`. (`[...]`, f32)
    pub fn lse_out(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Sets elements to one value.
    ///
    /// `y = mask ? value : x`. Without `mask` every element is set. Without `x`, `y` is a constant of `shape` and `dtype`.
    /// For an integer type `value` is truncated and saturated.
    Fill = "fill"
}
impl Fill {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// May be infinite or NaN. The default is `0.0`.
    pub fn value(self, value: f64) -> Self { self.with("value", value) }
    /// The result's shape when there is no `x`.
    pub fn shape(self, value: &[i64]) -> Self { self.with("shape", value) }
    /// The result's type when there is no `x`; f32 if empty.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `mask` a constant, as [`Op::new`] describes.
    pub fn constant_mask(self, tensor: &Tensor) -> Self { self.with("mask", tensor) }
    /// Describes a node of a graph.
    pub fn node(self) -> Binding<Fill, Node, [Option<Value>; 2], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [None, None], [Some(Target::New)])
    }
}
impl Prepared<Fill> {
    /// Gives a run its tensors.
    /// - `y`: Like `x`, or as the attributes say. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn tensors<'a>(&'a self, y: &'a Tensor) -> Binding<Fill, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [None, None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `y`: Like `x`, or as the attributes say. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn slices<'a>(&'a self, y: Output<'a>) -> Binding<Fill, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 1]> {
        Binding::new(self, [None, None], [Some(y)])
    }
}
impl<On, I, O> Binding<Fill, On, [Option<I>; 2], [Option<O>; 1]> {
    /// Gives the type, the shape and the elements that are kept. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn x(mut self, entry: I) -> Self { self.inputs[0] = Some(entry); self }
    /// Broadcasts to `x`, which it requires. (bool)
    pub fn mask(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// Like `x`, or as the attributes say. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Picks slices along one axis, as an embedding lookup does.
    ///
    /// A negative index counts from the end. One that is still out of range fails the command.
    Gather = "gather"
}
impl Gather {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis of `x` that is indexed. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Leading axes that have their own indices; at most `axis`. The default is `0`.
    pub fn batch_dims(self, value: i64) -> Self { self.with("batch_dims", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `index` a constant, as [`Op::new`] describes.
    pub fn constant_index(self, tensor: &Tensor) -> Self { self.with("index", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `index`: Its first `batch_dims` axes are those of `x`. (i32, i64)
    pub fn node(self, x: Value, index: Value) -> Binding<Gather, Node, [Option<Value>; 2], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), Some(index)], [Some(Target::New)])
    }
}
impl Prepared<Gather> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `index`: Its first `batch_dims` axes are those of `x`. (i32, i64)
    /// - `y`: The axes `x[:axis]`, then `index[batch_dims:]`, then `x[axis+1:]`. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, index: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<Gather, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), index.into()], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `index`: Its first `batch_dims` axes are those of `x`. (i32, i64)
    /// - `y`: The axes `x[:axis]`, then `index[batch_dims:]`, then `x[axis+1:]`. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, index: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<Gather, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), index.into()], [Some(y)])
    }
}
impl<On, I, O> Binding<Gather, On, [Option<I>; 2], [Option<O>; 1]> {
    /// The axes `x[:axis]`, then `index[batch_dims:]`, then `x[axis+1:]`. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Groups tokens by the experts that they chose.
    ///
    /// The T·K choices are sorted by expert, and keep their order within one. Gather the tokens by `token_index`, multiply
    /// them with `grouped_linear` and `offsets`, and bring them back with `moe_combine` and `inverse`.
    ///
    /// A choice of −1, or of an expert that is not local, is dropped, and the rows that this leaves unused at the end hold −1.
    /// Any other id outside the experts fails the command.
    Gating = "gating"
}
impl Gating {
    /// Starts from the default attributes.
    /// - `num_experts`: How many there are. It is E if all are local.
    pub fn new(num_experts: i64) -> Self { Self(Vec::new()).with("num_experts", num_experts) }
    /// The E experts that are kept, ascending; all if empty.
    pub fn local_experts(self, value: &[i64]) -> Self { self.with("local_experts", value) }
    /// Makes the input `expert_ids` a constant, as [`Op::new`] describes.
    pub fn constant_expert_ids(self, tensor: &Tensor) -> Self { self.with("expert_ids", tensor) }
    /// Describes a node of a graph.
    /// - `expert_ids`: Each token's K choices, as `top_k` gives them. (`[T K]`, i32, i64)
    pub fn node(self, expert_ids: Value) -> Binding<Gating, Node, [Option<Value>; 1], [Option<Target>; 4]> {
        Binding::new(self.into_node(), [Some(expert_ids)], [Some(Target::New), Some(Target::New), Some(Target::New), None])
    }
}
impl Prepared<Gating> {
    /// Gives a run its tensors.
    /// - `expert_ids`: Each token's K choices, as `top_k` gives them. (`[T K]`, i32, i64)
    /// - `token_index`: The token of each of the T·K sorted rows. (`[?]`, i32)
    /// - `offsets`: E + 1 entries. Expert `e` owns the rows from `offsets[e]` up to `offsets[e+1]`. (`[?]`, i32)
    /// - `source_index`: The choice of each sorted row, as `t·K + k`. (`[?]`, i32)
    pub fn tensors<'a>(&'a self, expert_ids: &'a Tensor, token_index: &'a Tensor, offsets: &'a Tensor, source_index: &'a Tensor) -> Binding<Gating, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 4]> {
        Binding::new(self, [Some(expert_ids)], [Some(token_index), Some(offsets), Some(source_index), None])
    }
    /// Gives a run borrowed memory.
    /// - `expert_ids`: Each token's K choices, as `top_k` gives them. (`[T K]`, i32, i64)
    /// - `token_index`: The token of each of the T·K sorted rows. (`[?]`, i32)
    /// - `offsets`: E + 1 entries. Expert `e` owns the rows from `offsets[e]` up to `offsets[e+1]`. (`[?]`, i32)
    /// - `source_index`: The choice of each sorted row, as `t·K + k`. (`[?]`, i32)
    pub fn slices<'a>(&'a self, expert_ids: Input<'a>, token_index: Output<'a>, offsets: Output<'a>, source_index: Output<'a>) -> Binding<Gating, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 4]> {
        Binding::new(self, [Some(expert_ids)], [Some(token_index), Some(offsets), Some(source_index), None])
    }
}
impl<On, I, O> Binding<Gating, On, [Option<I>; 1], [Option<O>; 4]> {
    /// The token of each of the T·K sorted rows. (`[?]`, i32)
    pub fn token_index(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// E + 1 entries. Expert `e` owns the rows from `offsets[e]` up to `offsets[e+1]`. (`[?]`, i32)
    pub fn offsets(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
    /// The choice of each sorted row, as `t·K + k`. (`[?]`, i32)
    pub fn source_index(mut self, entry: O) -> Self { self.outputs[2] = Some(entry); self }
    /// The sorted row of each choice, or −1 if it was dropped. (`[T K]`, i32)
    pub fn inverse(mut self, entry: O) -> Self { self.outputs[3] = Some(entry); self }
}

operator! {
    /// Multiplies each expert's rows by its own weight matrix.
    ///
    /// Rows `offsets[e]` up to `offsets[e + 1]` are `linear` with `weight[e]` and `bias[e]`, quantised or not, and have the
    /// same bits as that. Rows that no expert owns are zeros. Offsets that fall, or lie outside 0 to T, fail the command.
    GroupedLinear = "grouped_linear"
}
impl GroupedLinear {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The result's type; that of `x` if empty. Required for i8 `x`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low. The default is `8`.
    pub fn bits(self, value: i64) -> Self { self.with("bits", value) }
    /// Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.
    pub fn compute(self, value: DType) -> Self { self.with("compute", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `weight` a constant, as [`Op::new`] describes.
    pub fn constant_weight(self, tensor: &Tensor) -> Self { self.with("weight", tensor) }
    /// Makes the input `offsets` a constant, as [`Op::new`] describes.
    pub fn constant_offsets(self, tensor: &Tensor) -> Self { self.with("offsets", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `weight_scale` a constant, as [`Op::new`] describes.
    pub fn constant_weight_scale(self, tensor: &Tensor) -> Self { self.with("weight_scale", tensor) }
    /// Makes the input `weight_zero` a constant, as [`Op::new`] describes.
    pub fn constant_weight_zero(self, tensor: &Tensor) -> Self { self.with("weight_zero", tensor) }
    /// Makes the input `x_scale` a constant, as [`Op::new`] describes.
    pub fn constant_x_scale(self, tensor: &Tensor) -> Self { self.with("x_scale", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Rows, sorted by expert. (`[T K]`, f32, f16, bf16, i8)
    /// - `weight`: \[E, N, K\], or u8 \[E, N, K/2\] for 4 bits. A constant is packed once. (`[E N ?]`, f32, f16, bf16, i8, u8)
    /// - `offsets`: E + 1 entries, as `gating` gives them. (`[?]`, i32, i64)
    pub fn node(self, x: Value, weight: Value, offsets: Value) -> Binding<GroupedLinear, Node, [Option<Value>; 7], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), Some(weight), Some(offsets), None, None, None, None], [Some(Target::New)])
    }
}
impl Prepared<GroupedLinear> {
    /// Gives a run its tensors.
    /// - `x`: Rows, sorted by expert. (`[T K]`, f32, f16, bf16, i8)
    /// - `weight`: \[E, N, K\], or u8 \[E, N, K/2\] for 4 bits. A constant is packed once. (`[E N ?]`, f32, f16, bf16, i8, u8)
    /// - `offsets`: E + 1 entries, as `gating` gives them. (`[?]`, i32, i64)
    /// - `y`: Of the type that `dtype` says. (`[T N]`, f32, f16, bf16)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, weight: impl Into<Option<&'a Tensor>>, offsets: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<GroupedLinear, &'a Op, [Option<&'a Tensor>; 7], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), weight.into(), offsets.into(), None, None, None, None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Rows, sorted by expert. (`[T K]`, f32, f16, bf16, i8)
    /// - `weight`: \[E, N, K\], or u8 \[E, N, K/2\] for 4 bits. A constant is packed once. (`[E N ?]`, f32, f16, bf16, i8, u8)
    /// - `offsets`: E + 1 entries, as `gating` gives them. (`[?]`, i32, i64)
    /// - `y`: Of the type that `dtype` says. (`[T N]`, f32, f16, bf16)
    pub fn slices<'a>(&'a self, x: Input<'a>, weight: impl Into<Option<Input<'a>>>, offsets: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<GroupedLinear, &'a Op, [Option<Input<'a>>; 7], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), weight.into(), offsets.into(), None, None, None, None], [Some(y)])
    }
}
impl<On, I, O> Binding<GroupedLinear, On, [Option<I>; 7], [Option<O>; 1]> {
    /// Added to each of an expert's rows. (`[E N]`, f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Required for a quantised weight. G divides K. (`[E N G]`, f32, f16, bf16)
    pub fn weight_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// The code of 0, one to a byte. (`[E N G]`, i8)
    pub fn weight_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// For i8 `x`: a scalar, or one per row as \[...\] or \[..., 1\]. 1 if absent. (f32, f16, bf16)
    pub fn x_scale(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// Of the type that `dtype` says. (`[T N]`, f32, f16, bf16)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Normalises to zero mean and unit variance.
    ///
    /// `s = x + residual_scale·residual`, rounded to the type of `x`. Then `y = (s − mean)/√(variance + epsilon)·weight + bias`
    /// over the axes from `axis` on, with the biased variance.
    LayerNorm = "layer_norm"
}
choices! {
    /// The values of `quant` in [`LayerNorm`].
    LayerNormQuant:
    None = "none",
    Static = "static",
    Dynamic = "dynamic",
}
impl LayerNorm {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The first axis that is normalised. The default is `-1`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Keeps a constant row finite. The default is `1e-05`.
    pub fn epsilon(self, value: f64) -> Self { self.with("epsilon", value) }
    /// Multiplies `residual`. The default is `1.0`.
    pub fn residual_scale(self, value: f64) -> Self { self.with("residual_scale", value) }
    /// Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives `round(y/scale)` with `scale = max|row|/127`, or 1 for a row of zeros. The default is `none`.
    pub fn quant(self, value: LayerNormQuant) -> Self { self.with("quant", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `weight` a constant, as [`Op::new`] describes.
    pub fn constant_weight(self, tensor: &Tensor) -> Self { self.with("weight", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `residual` a constant, as [`Op::new`] describes.
    pub fn constant_residual(self, tensor: &Tensor) -> Self { self.with("residual", tensor) }
    /// Makes the input `out_scale` a constant, as [`Op::new`] describes.
    pub fn constant_out_scale(self, tensor: &Tensor) -> Self { self.with("out_scale", tensor) }
    /// Makes the input `out_zero` a constant, as [`Op::new`] describes.
    pub fn constant_out_zero(self, tensor: &Tensor) -> Self { self.with("out_zero", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<LayerNorm, Node, [Option<Value>; 6], [Option<Target>; 3]> {
        Binding::new(self.into_node(), [Some(x), None, None, None, None, None], [Some(Target::New), None, None])
    }
}
impl Prepared<LayerNorm> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    /// - `y`: The result: as `x`, or i8 with `quant`. (`[...]`, f32, f16, bf16, i8)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<LayerNorm, &'a Op, [Option<&'a Tensor>; 6], [Option<&'a Tensor>; 3]> {
        Binding::new(self, [Some(x), None, None, None, None, None], [Some(y), None, None])
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    /// - `y`: The result: as `x`, or i8 with `quant`. (`[...]`, f32, f16, bf16, i8)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<LayerNorm, &'a Op, [Option<Input<'a>>; 6], [Option<Output<'a>>; 3]> {
        Binding::new(self, [Some(x), None, None, None, None, None], [Some(y), None, None])
    }
}
impl<On, I, O> Binding<LayerNorm, On, [Option<I>; 6], [Option<O>; 3]> {
    /// The shape of `x` from `axis` on. (f32, f16, bf16)
    pub fn weight(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// The shape of `x` from `axis` on. (f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Added before normalising. (`[...]`, the type of `x`)
    pub fn residual(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// For `quant=static`, which requires it. Broadcasts to `x`. (f32, f16, bf16)
    pub fn out_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// For `quant=static`. Broadcasts to `x`. (i8)
    pub fn out_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// The result: as `x`, or i8 with `quant`. (`[...]`, f32, f16, bf16, i8)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// `s`. (`[...]`, the type of `x`)
    pub fn sum(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
    /// For `quant=dynamic`: one per row, in the shape of the axes that are not normalised. (f32)
    pub fn scale(mut self, entry: O) -> Self { self.outputs[2] = Some(entry); self }
}

operator! {
    /// Multiplies by a weight matrix.
    ///
    /// `y = x·weightᵀ + bias + residual`, summed in f32. Make `weight` a constant, and the driver packs it once.
    ///
    /// A quantised weight stands for `(weight − weight_zero)·weight_scale`, with G equal groups along K. If `x` is i8 too, the
    /// products of each group, at most 65,536, are summed exactly. For speed with float `x`, make the codes and scales constants
    /// with groups of 32, and set `compute`.
    Linear = "linear"
}
impl Linear {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The result's type; that of `x` if empty. Required for i8 `x`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low. The default is `8`.
    pub fn bits(self, value: i64) -> Self { self.with("bits", value) }
    /// Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.
    pub fn compute(self, value: DType) -> Self { self.with("compute", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `weight` a constant, as [`Op::new`] describes.
    pub fn constant_weight(self, tensor: &Tensor) -> Self { self.with("weight", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `residual` a constant, as [`Op::new`] describes.
    pub fn constant_residual(self, tensor: &Tensor) -> Self { self.with("residual", tensor) }
    /// Makes the input `weight_scale` a constant, as [`Op::new`] describes.
    pub fn constant_weight_scale(self, tensor: &Tensor) -> Self { self.with("weight_scale", tensor) }
    /// Makes the input `weight_zero` a constant, as [`Op::new`] describes.
    pub fn constant_weight_zero(self, tensor: &Tensor) -> Self { self.with("weight_zero", tensor) }
    /// Makes the input `x_scale` a constant, as [`Op::new`] describes.
    pub fn constant_x_scale(self, tensor: &Tensor) -> Self { self.with("x_scale", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    pub fn node(self, x: Value, weight: Value) -> Binding<Linear, Node, [Option<Value>; 7], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), Some(weight), None, None, None, None, None], [Some(Target::New)])
    }
}
impl Prepared<Linear> {
    /// Gives a run its tensors.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    /// - `y`: Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, weight: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<Linear, &'a Op, [Option<&'a Tensor>; 7], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None, None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    /// - `y`: Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn slices<'a>(&'a self, x: Input<'a>, weight: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<Linear, &'a Op, [Option<Input<'a>>; 7], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None, None], [Some(y)])
    }
}
impl<On, I, O> Binding<Linear, On, [Option<I>; 7], [Option<O>; 1]> {
    /// Added to each row. (`[N]`, f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Added last. (`[... N]`, f32, f16, bf16)
    pub fn residual(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Required for a quantised weight. G divides K. (`[N G]`, f32, f16, bf16)
    pub fn weight_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// The code of 0, one to a byte. (`[N G]`, i8)
    pub fn weight_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// For i8 `x`: a scalar, or one per row as \[...\] or \[..., 1\]. 1 if absent. (f32, f16, bf16)
    pub fn x_scale(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// `linear` across a group's ranks, which communicate while they multiply.
    ///
    /// - `all_reduce`: each rank holds a slice of K, and `y = Σ x·weightᵀ + bias + residual`, summed in f32 in rank order.
    /// - `reduce_scatter`: each rank gets its equal part of that along the first axis.
    /// - `all_gather`: each rank holds rows of `x` and a slice of N. `gathered` is every rank's `x`, end to end along the first
    ///   axis, and `y = gathered·weightᵀ + bias + residual`. `x_scale` describes `gathered`.
    ///
    /// Each rank adds its own `bias` and `residual` once, at the end. Work overlaps from one part of the first axis to the next.
    LinearParallel = "linear_parallel"
}
collective!(LinearParallel);
choices! {
    /// The values of `mode` in [`LinearParallel`].
    LinearParallelMode:
    AllReduce = "all_reduce",
    ReduceScatter = "reduce_scatter",
    AllGather = "all_gather",
}
impl LinearParallel {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The result's type; that of `x` if empty. Required for i8 `x`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low. The default is `8`.
    pub fn bits(self, value: i64) -> Self { self.with("bits", value) }
    /// Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.
    pub fn compute(self, value: DType) -> Self { self.with("compute", value) }
    /// Which collective goes with the product. The default is `all_reduce`.
    pub fn mode(self, value: LinearParallelMode) -> Self { self.with("mode", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `weight` a constant, as [`Op::new`] describes.
    pub fn constant_weight(self, tensor: &Tensor) -> Self { self.with("weight", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `residual` a constant, as [`Op::new`] describes.
    pub fn constant_residual(self, tensor: &Tensor) -> Self { self.with("residual", tensor) }
    /// Makes the input `weight_scale` a constant, as [`Op::new`] describes.
    pub fn constant_weight_scale(self, tensor: &Tensor) -> Self { self.with("weight_scale", tensor) }
    /// Makes the input `weight_zero` a constant, as [`Op::new`] describes.
    pub fn constant_weight_zero(self, tensor: &Tensor) -> Self { self.with("weight_zero", tensor) }
    /// Makes the input `x_scale` a constant, as [`Op::new`] describes.
    pub fn constant_x_scale(self, tensor: &Tensor) -> Self { self.with("x_scale", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    pub fn node(self, x: Value, weight: Value) -> Binding<LinearParallel, Node, [Option<Value>; 7], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(x), Some(weight), None, None, None, None, None], [Some(Target::New), None])
    }
}
impl Prepared<LinearParallel> {
    /// Gives a run its tensors.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    /// - `y`: \[..., N\], of the type that `dtype` says. (f32, f16, bf16)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, weight: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<LinearParallel, &'a Op, [Option<&'a Tensor>; 7], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None, None], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Rows of input. (`[... K]`, f32, f16, bf16, i8)
    /// - `weight`: One row per output: \[N, K\], or u8 \[N, K/2\] for 4 bits. For a \[K, N\] matrix, pass a permuted view. (`[N ?]`, f32, f16, bf16, i8, u8)
    /// - `y`: \[..., N\], of the type that `dtype` says. (f32, f16, bf16)
    pub fn slices<'a>(&'a self, x: Input<'a>, weight: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<LinearParallel, &'a Op, [Option<Input<'a>>; 7], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None, None], [Some(y), None])
    }
}
impl<On, I, O> Binding<LinearParallel, On, [Option<I>; 7], [Option<O>; 2]> {
    /// Added to each row. (`[N]`, f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Added last. It has the shape of `y`. (f32, f16, bf16)
    pub fn residual(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Required for a quantised weight. G divides K. (`[N G]`, f32, f16, bf16)
    pub fn weight_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// The code of 0, one to a byte. (`[N G]`, i8)
    pub fn weight_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// For i8 `x`: a scalar, or one per row as \[...\] or \[..., 1\]. 1 if absent. (f32, f16, bf16)
    pub fn x_scale(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// \[..., N\], of the type that `dtype` says. (f32, f16, bf16)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// Only for `all_gather`. (the type of `x`)
    pub fn gathered(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Multiplies by a block-sparse weight matrix.
    ///
    /// This is `linear` with a weight in block compressed rows (BSR), and takes time in proportion to its blocks. Block row
    /// `r` has blocks `row_offsets[r]` up to `row_offsets[r + 1]`, in any order; duplicates add. `N = (rows of blocks)·bn`. With
    /// i8 `x` the sums are exact. A column or an offset that is out of range fails the command. Blocks with at least 16 rows
    /// are the fastest.
    LinearSparse = "linear_sparse"
}
impl LinearSparse {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The result's type; that of `x` if empty. Required for i8 `x`.
    pub fn dtype(self, value: DType) -> Self { self.with("dtype", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `values` a constant, as [`Op::new`] describes.
    pub fn constant_values(self, tensor: &Tensor) -> Self { self.with("values", tensor) }
    /// Makes the input `block_cols` a constant, as [`Op::new`] describes.
    pub fn constant_block_cols(self, tensor: &Tensor) -> Self { self.with("block_cols", tensor) }
    /// Makes the input `row_offsets` a constant, as [`Op::new`] describes.
    pub fn constant_row_offsets(self, tensor: &Tensor) -> Self { self.with("row_offsets", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `weight_scale` a constant, as [`Op::new`] describes.
    pub fn constant_weight_scale(self, tensor: &Tensor) -> Self { self.with("weight_scale", tensor) }
    /// Makes the input `x_scale` a constant, as [`Op::new`] describes.
    pub fn constant_x_scale(self, tensor: &Tensor) -> Self { self.with("x_scale", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Rows of input. bk divides K. (`[... K]`, f32, f16, bf16, i8)
    /// - `values`: The blocks. (`[Z bn bk]`, f32, f16, bf16, i8)
    /// - `block_cols`: The column of each block, counted in blocks. (`[Z]`, i32, i64)
    /// - `row_offsets`: N/bn + 1 entries. (`[?]`, i32, i64)
    pub fn node(self, x: Value, values: Value, block_cols: Value, row_offsets: Value) -> Binding<LinearSparse, Node, [Option<Value>; 7], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), Some(values), Some(block_cols), Some(row_offsets), None, None, None], [Some(Target::New)])
    }
}
impl Prepared<LinearSparse> {
    /// Gives a run its tensors.
    /// - `x`: Rows of input. bk divides K. (`[... K]`, f32, f16, bf16, i8)
    /// - `values`: The blocks. (`[Z bn bk]`, f32, f16, bf16, i8)
    /// - `block_cols`: The column of each block, counted in blocks. (`[Z]`, i32, i64)
    /// - `row_offsets`: N/bn + 1 entries. (`[?]`, i32, i64)
    /// - `y`: Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, values: impl Into<Option<&'a Tensor>>, block_cols: impl Into<Option<&'a Tensor>>, row_offsets: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<LinearSparse, &'a Op, [Option<&'a Tensor>; 7], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), values.into(), block_cols.into(), row_offsets.into(), None, None, None], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Rows of input. bk divides K. (`[... K]`, f32, f16, bf16, i8)
    /// - `values`: The blocks. (`[Z bn bk]`, f32, f16, bf16, i8)
    /// - `block_cols`: The column of each block, counted in blocks. (`[Z]`, i32, i64)
    /// - `row_offsets`: N/bn + 1 entries. (`[?]`, i32, i64)
    /// - `y`: Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn slices<'a>(&'a self, x: Input<'a>, values: impl Into<Option<Input<'a>>>, block_cols: impl Into<Option<Input<'a>>>, row_offsets: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<LinearSparse, &'a Op, [Option<Input<'a>>; 7], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), values.into(), block_cols.into(), row_offsets.into(), None, None, None], [Some(y)])
    }
}
impl<On, I, O> Binding<LinearSparse, On, [Option<I>; 7], [Option<O>; 1]> {
    /// Added to each row. (`[N]`, f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// Required for i8 values. (`[N]`, f32, f16, bf16)
    pub fn weight_scale(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// For i8 `x`: a scalar, or one per row as \[...\] or \[..., 1\]. 1 if absent. (f32, f16, bf16)
    pub fn x_scale(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// Of the type that `dtype` says. (`[... N]`, f32, f16, bf16)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Multiplies matrices.
    ///
    /// `y = a·b`, summed in f32, with the axes before the last two broadcast as in NumPy. Make `b` a constant, and the driver
    /// packs it once.
    Matmul = "matmul"
}
impl Matmul {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Makes the input `a` a constant, as [`Op::new`] describes.
    pub fn constant_a(self, tensor: &Tensor) -> Self { self.with("a", tensor) }
    /// Makes the input `b` a constant, as [`Op::new`] describes.
    pub fn constant_b(self, tensor: &Tensor) -> Self { self.with("b", tensor) }
    /// Describes a node of a graph.
    /// - `a`: The left matrices. (`[... M K]`, f32, f16, bf16)
    /// - `b`: The right matrices, \[..., K, N\]. (f32, f16, bf16)
    pub fn node(self, a: Value, b: Value) -> Binding<Matmul, Node, [Option<Value>; 2], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(a), Some(b)], [Some(Target::New)])
    }
}
impl Prepared<Matmul> {
    /// Gives a run its tensors.
    /// - `a`: The left matrices. (`[... M K]`, f32, f16, bf16)
    /// - `b`: The right matrices, \[..., K, N\]. (f32, f16, bf16)
    /// - `y`: \[..., M, N\]. (the type of `a`)
    pub fn tensors<'a>(&'a self, a: &'a Tensor, b: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<Matmul, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(a), b.into()], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `a`: The left matrices. (`[... M K]`, f32, f16, bf16)
    /// - `b`: The right matrices, \[..., K, N\]. (f32, f16, bf16)
    /// - `y`: \[..., M, N\]. (the type of `a`)
    pub fn slices<'a>(&'a self, a: Input<'a>, b: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<Matmul, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(a), b.into()], [Some(y)])
    }
}
impl<On, I, O> Binding<Matmul, On, [Option<I>; 2], [Option<O>; 1]> {
    /// \[..., M, N\]. (the type of `a`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Sums each token's results from its experts, by weight.
    ///
    /// `y[t] = Σ weights[t,k]·x[inverse[t,k]]` over k. An entry of −1 is skipped, whatever its weight, and a row that no entry
    /// names is never read. Any other entry outside `x` fails the command.
    MoeCombine = "moe_combine"
}
impl MoeCombine {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `inverse` a constant, as [`Op::new`] describes.
    pub fn constant_inverse(self, tensor: &Tensor) -> Self { self.with("inverse", tensor) }
    /// Makes the input `weights` a constant, as [`Op::new`] describes.
    pub fn constant_weights(self, tensor: &Tensor) -> Self { self.with("weights", tensor) }
    /// Describes a node of a graph.
    /// - `x`: The experts' results, in the T·K sorted rows of `gating`. (`[? N]`, f32, f16, bf16)
    /// - `inverse`: The row of each choice. (`[T K]`, i32, i64)
    /// - `weights`: The router's weight for each choice. (`[T K]`, f32, f16, bf16)
    pub fn node(self, x: Value, inverse: Value, weights: Value) -> Binding<MoeCombine, Node, [Option<Value>; 3], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x), Some(inverse), Some(weights)], [Some(Target::New)])
    }
}
impl Prepared<MoeCombine> {
    /// Gives a run its tensors.
    /// - `x`: The experts' results, in the T·K sorted rows of `gating`. (`[? N]`, f32, f16, bf16)
    /// - `inverse`: The row of each choice. (`[T K]`, i32, i64)
    /// - `weights`: The router's weight for each choice. (`[T K]`, f32, f16, bf16)
    /// - `y`: The sums. (`[T N]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, inverse: impl Into<Option<&'a Tensor>>, weights: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<MoeCombine, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x), inverse.into(), weights.into()], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: The experts' results, in the T·K sorted rows of `gating`. (`[? N]`, f32, f16, bf16)
    /// - `inverse`: The row of each choice. (`[T K]`, i32, i64)
    /// - `weights`: The router's weight for each choice. (`[T K]`, f32, f16, bf16)
    /// - `y`: The sums. (`[T N]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, inverse: impl Into<Option<Input<'a>>>, weights: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<MoeCombine, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x), inverse.into(), weights.into()], [Some(y)])
    }
}
impl<On, I, O> Binding<MoeCombine, On, [Option<I>; 3], [Option<O>; 1]> {
    /// The sums. (`[T N]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Draws indices from each row, in proportion to their weights.
    ///
    /// A draw is the first entry whose running sum exceeds `u` times the total. Without replacement its weight then becomes 0.
    /// Negative and NaN weights count as 0, infinite ones share the whole draw, and with nothing to pick the index is −1.
    ///
    /// `u` is `uniform[b, draw]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter
    /// `(step low, step high, draw, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.
    Multinomial = "multinomial"
}
impl Multinomial {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// n. The default is `1`.
    pub fn num_samples(self, value: i64) -> Self { self.with("num_samples", value) }
    /// Lets an index be drawn again. The default is `false`.
    pub fn replacement(self, value: bool) -> Self { self.with("replacement", value) }
    /// The key when there is no `rng`. The default is `0`.
    pub fn seed(self, value: i64) -> Self { self.with("seed", value) }
    /// Makes the input `probs` a constant, as [`Op::new`] describes.
    pub fn constant_probs(self, tensor: &Tensor) -> Self { self.with("probs", tensor) }
    /// Makes the input `uniform` a constant, as [`Op::new`] describes.
    pub fn constant_uniform(self, tensor: &Tensor) -> Self { self.with("uniform", tensor) }
    /// Makes the input `rng` a constant, as [`Op::new`] describes.
    pub fn constant_rng(self, tensor: &Tensor) -> Self { self.with("rng", tensor) }
    /// Describes a node of a graph.
    /// - `probs`: Weights, which need not sum to 1. (`[B V]`, f32, f16, bf16)
    pub fn node(self, probs: Value) -> Binding<Multinomial, Node, [Option<Value>; 3], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(probs), None, None], [Some(Target::New)])
    }
}
impl Prepared<Multinomial> {
    /// Gives a run its tensors.
    /// - `probs`: Weights, which need not sum to 1. (`[B V]`, f32, f16, bf16)
    /// - `index`: The draws, in order. (`[B n]`, i32)
    pub fn tensors<'a>(&'a self, probs: &'a Tensor, index: &'a Tensor) -> Binding<Multinomial, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(probs), None, None], [Some(index)])
    }
    /// Gives a run borrowed memory.
    /// - `probs`: Weights, which need not sum to 1. (`[B V]`, f32, f16, bf16)
    /// - `index`: The draws, in order. (`[B n]`, i32)
    pub fn slices<'a>(&'a self, probs: Input<'a>, index: Output<'a>) -> Binding<Multinomial, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(probs), None, None], [Some(index)])
    }
}
impl<On, I, O> Binding<Multinomial, On, [Option<I>; 3], [Option<O>; 1]> {
    /// Each draw's `u`, from 0 up to but not including 1. (`[B n]`, f32, f16, bf16)
    pub fn uniform(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// Each row's seed and step. (`[B 2]`, i64)
    pub fn rng(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// The draws, in order. (`[B n]`, i32)
    pub fn index(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Attends over keys and values that lie in blocks of a cache.
    ///
    /// Key `j` of sequence `b` is `k_cache[block_table[b, j div BS], j mod BS]`. The formula is that of `self_attention`, and
    /// so are the bits.
    ///
    /// A row that sees nothing gives `y = 0` and `lse = −∞`. Hidden keys and unused slots may hold anything. Table entries past
    /// a sequence's length, or wholly outside the window, are never read. Any other bad block or length fails the command.
    PagedAttention = "paged_attention"
}
choices! {
    /// The values of `alibi` in [`PagedAttention`].
    PagedAttentionAlibi:
    Linear = "linear",
    Sqrt = "sqrt",
}
impl PagedAttention {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Hides later keys. The default is `true`.
    pub fn causal(self, value: bool) -> Self { self.with("causal", value) }
    /// 0 means 1/√D. The default is `0.0`.
    pub fn scale(self, value: f64) -> Self { self.with("scale", value) }
    /// How many keys back a query sees, its own included. 0 means all. The default is `0`.
    pub fn window(self, value: i64) -> Self { self.with("window", value) }
    /// Bounds the scores smoothly. 0 turns it off. The default is `0.0`.
    pub fn softcap(self, value: f64) -> Self { self.with("softcap", value) }
    /// The least score. The default is `-inf`.
    pub fn clamp_min(self, value: f64) -> Self { self.with("clamp_min", value) }
    /// The greatest score. The default is `inf`.
    pub fn clamp_max(self, value: f64) -> Self { self.with("clamp_max", value) }
    /// With `sqrt`, the penalty uses the distance's square root. The default is `linear`.
    pub fn alibi(self, value: PagedAttentionAlibi) -> Self { self.with("alibi", value) }
    /// Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums stay f32. The host does not round.
    pub fn compute(self, value: DType) -> Self { self.with("compute", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `k_cache` a constant, as [`Op::new`] describes.
    pub fn constant_k_cache(self, tensor: &Tensor) -> Self { self.with("k_cache", tensor) }
    /// Makes the input `v_cache` a constant, as [`Op::new`] describes.
    pub fn constant_v_cache(self, tensor: &Tensor) -> Self { self.with("v_cache", tensor) }
    /// Makes the input `block_table` a constant, as [`Op::new`] describes.
    pub fn constant_block_table(self, tensor: &Tensor) -> Self { self.with("block_table", tensor) }
    /// Makes the input `kv_lens` a constant, as [`Op::new`] describes.
    pub fn constant_kv_lens(self, tensor: &Tensor) -> Self { self.with("kv_lens", tensor) }
    /// Makes the input `q_lens` a constant, as [`Op::new`] describes.
    pub fn constant_q_lens(self, tensor: &Tensor) -> Self { self.with("q_lens", tensor) }
    /// Makes the input `mask` a constant, as [`Op::new`] describes.
    pub fn constant_mask(self, tensor: &Tensor) -> Self { self.with("mask", tensor) }
    /// Makes the input `alibi_slopes` a constant, as [`Op::new`] describes.
    pub fn constant_alibi_slopes(self, tensor: &Tensor) -> Self { self.with("alibi_slopes", tensor) }
    /// Makes the input `q_scale` a constant, as [`Op::new`] describes.
    pub fn constant_q_scale(self, tensor: &Tensor) -> Self { self.with("q_scale", tensor) }
    /// Makes the input `k_scale` a constant, as [`Op::new`] describes.
    pub fn constant_k_scale(self, tensor: &Tensor) -> Self { self.with("k_scale", tensor) }
    /// Makes the input `v_scale` a constant, as [`Op::new`] describes.
    pub fn constant_v_scale(self, tensor: &Tensor) -> Self { self.with("v_scale", tensor) }
    /// Makes the input `k_zero` a constant, as [`Op::new`] describes.
    pub fn constant_k_zero(self, tensor: &Tensor) -> Self { self.with("k_zero", tensor) }
    /// Makes the input `v_zero` a constant, as [`Op::new`] describes.
    pub fn constant_v_zero(self, tensor: &Tensor) -> Self { self.with("v_zero", tensor) }
    /// Describes a node of a graph.
    /// - `q`: The sequences' queries, end to end. (`[T Hq D]`, f32, f16, bf16)
    /// - `k_cache`: NB blocks of BS keys. Hkv divides Hq. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    /// - `v_cache`: The values. It may be a view of `k_cache`. (`[NB BS Hkv Dv]`, f32, f16, bf16, i8)
    /// - `block_table`: Each sequence's blocks, in order. Sequences may share them. (`[B M]`, i32, i64)
    /// - `kv_lens`: Keys per sequence, the new tokens' included. (`[B]`, i32, i64)
    pub fn node(self, q: Value, k_cache: Value, v_cache: Value, block_table: Value, kv_lens: Value) -> Binding<PagedAttention, Node, [Option<Value>; 13], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(q), Some(k_cache), Some(v_cache), Some(block_table), Some(kv_lens), None, None, None, None, None, None, None, None], [Some(Target::New), None])
    }
}
impl Prepared<PagedAttention> {
    /// Gives a run its tensors.
    /// - `q`: The sequences' queries, end to end. (`[T Hq D]`, f32, f16, bf16)
    /// - `k_cache`: NB blocks of BS keys. Hkv divides Hq. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    /// - `v_cache`: The values. It may be a view of `k_cache`. (`[NB BS Hkv Dv]`, f32, f16, bf16, i8)
    /// - `block_table`: Each sequence's blocks, in order. Sequences may share them. (`[B M]`, i32, i64)
    /// - `kv_lens`: Keys per sequence, the new tokens' included. (`[B]`, i32, i64)
    /// - `y`: The result. (`[T Hq Dv]`, the type of `q`)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, k_cache: impl Into<Option<&'a Tensor>>, v_cache: impl Into<Option<&'a Tensor>>, block_table: impl Into<Option<&'a Tensor>>, kv_lens: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<PagedAttention, &'a Op, [Option<&'a Tensor>; 13], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(q), k_cache.into(), v_cache.into(), block_table.into(), kv_lens.into(), None, None, None, None, None, None, None, None], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `q`: The sequences' queries, end to end. (`[T Hq D]`, f32, f16, bf16)
    /// - `k_cache`: NB blocks of BS keys. Hkv divides Hq. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    /// - `v_cache`: The values. It may be a view of `k_cache`. (`[NB BS Hkv Dv]`, f32, f16, bf16, i8)
    /// - `block_table`: Each sequence's blocks, in order. Sequences may share them. (`[B M]`, i32, i64)
    /// - `kv_lens`: Keys per sequence, the new tokens' included. (`[B]`, i32, i64)
    /// - `y`: The result. (`[T Hq Dv]`, the type of `q`)
    pub fn slices<'a>(&'a self, q: Input<'a>, k_cache: impl Into<Option<Input<'a>>>, v_cache: impl Into<Option<Input<'a>>>, block_table: impl Into<Option<Input<'a>>>, kv_lens: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<PagedAttention, &'a Op, [Option<Input<'a>>; 13], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(q), k_cache.into(), v_cache.into(), block_table.into(), kv_lens.into(), None, None, None, None, None, None, None, None], [Some(y), None])
    }
}
impl<On, I, O> Binding<PagedAttention, On, [Option<I>; 13], [Option<O>; 2]> {
    /// Queries per sequence, which sum to T. Absent means one each. (`[B]`, i32, i64)
    pub fn q_lens(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// Broadcasts to \[T, Hq, M·BS\]. A float is added; false hides. (f32, f16, bf16, bool)
    pub fn mask(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// Penalises distance. (`[Hq]`, f32, f16, bf16)
    pub fn alibi_slopes(mut self, entry: I) -> Self { self.inputs[7] = Some(entry); self }
    /// Scales each token's scores. (`[T]`, f32, f16, bf16)
    pub fn q_scale(mut self, entry: I) -> Self { self.inputs[8] = Some(entry); self }
    /// Given exactly for i8 keys. Broadcasts to \[Hkv, D\]. (f32, f16, bf16)
    pub fn k_scale(mut self, entry: I) -> Self { self.inputs[9] = Some(entry); self }
    /// Given exactly for i8 values. Broadcasts to \[Hkv, Dv\]. (f32, f16, bf16)
    pub fn v_scale(mut self, entry: I) -> Self { self.inputs[10] = Some(entry); self }
    /// The code of 0 in i8 keys. Broadcasts to \[Hkv, D\]. (i8)
    pub fn k_zero(mut self, entry: I) -> Self { self.inputs[11] = Some(entry); self }
    /// The code of 0 in i8 values. Broadcasts to \[Hkv, Dv\]. (i8)
    pub fn v_zero(mut self, entry: I) -> Self { self.inputs[12] = Some(entry); self }
    /// The result. (`[T Hq Dv]`, the type of `q`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// The logarithm of each row's denominator. (`[T Hq]`, f32)
    pub fn lse(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Turns floats into 8-bit or 4-bit codes.
    ///
    /// `q = saturate(round(x/scale) + zero)`, as ONNX's QuantizeLinear. Ties go to even, and NaN counts as 0.
    ///
    /// Without `scale`, each block gets its own, and `block=0` makes the row a block. It is `max|x|/(2^(bits−1) − 1)`; or if
    /// not `symmetric`, `(max − min)/(2^bits − 1)` over a range that includes 0, with the minimum at the lowest code. A block
    /// of zeros gets 1. A block with NaN or infinity, or too large for `scale_dtype`, gets a scale that is not finite.
    Quantize = "quantize"
}
choices! {
    /// The values of `method` in [`Quantize`].
    QuantizeMethod:
    Range = "range",
    Search = "search",
}
impl Quantize {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low. The default is `8`.
    pub fn bits(self, value: i64) -> Self { self.with("bits", value) }
    /// How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits. The default is `0`.
    pub fn block(self, value: i64) -> Self { self.with("block", value) }
    /// Makes `zero_out` 0. The default is `true`.
    pub fn symmetric(self, value: bool) -> Self { self.with("symmetric", value) }
    /// The type of `scale_out`. Codes are computed from the rounded scale. The default is `f32`.
    pub fn scale_dtype(self, value: DType) -> Self { self.with("scale_dtype", value) }
    /// "search" tries many symmetric scales of either sign, over all the codes, and keeps the one with the least squared error. It is for weights, in blocks of up to 16,384. The default is `range`.
    pub fn method(self, value: QuantizeMethod) -> Self { self.with("method", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `scale` a constant, as [`Op::new`] describes.
    pub fn constant_scale(self, tensor: &Tensor) -> Self { self.with("scale", tensor) }
    /// Makes the input `zero` a constant, as [`Op::new`] describes.
    pub fn constant_zero(self, tensor: &Tensor) -> Self { self.with("zero", tensor) }
    /// Describes a node of a graph.
    /// - `x`: K is even for 4 bits. (`[... K]`, f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<Quantize, Node, [Option<Value>; 3], [Option<Target>; 3]> {
        Binding::new(self.into_node(), [Some(x), None, None], [Some(Target::New), None, None])
    }
}
impl Prepared<Quantize> {
    /// Gives a run its tensors.
    /// - `x`: K is even for 4 bits. (`[... K]`, f32, f16, bf16)
    /// - `q`: i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (i8, u8)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, q: &'a Tensor) -> Binding<Quantize, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 3]> {
        Binding::new(self, [Some(x), None, None], [Some(q), None, None])
    }
    /// Gives a run borrowed memory.
    /// - `x`: K is even for 4 bits. (`[... K]`, f32, f16, bf16)
    /// - `q`: i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (i8, u8)
    pub fn slices<'a>(&'a self, x: Input<'a>, q: Output<'a>) -> Binding<Quantize, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 3]> {
        Binding::new(self, [Some(x), None, None], [Some(q), None, None])
    }
}
impl<On, I, O> Binding<Quantize, On, [Option<I>; 3], [Option<O>; 3]> {
    /// Broadcasts to \[..., K\], or with `block` to \[..., K/block\]. (f32, f16, bf16)
    pub fn scale(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// The code of 0, one to a byte. Needs `scale`, and broadcasts as that does. (i8)
    pub fn zero(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// i8 \[..., K\], or u8 \[..., K/2\] for 4 bits. (i8, u8)
    pub fn q(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// \[..., K/block\], or \[..., 1\]. Only without `scale`. (f32, f16, bf16)
    pub fn scale_out(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
    /// The same shape. Only without `scale`. (i8)
    pub fn zero_out(mut self, entry: O) -> Self { self.outputs[2] = Some(entry); self }
}

operator! {
    /// Attends sparsely over images or frames that text follows.
    ///
    /// The first `q_tiles·tile_len` queries and `kv_tiles·tile_len` keys are tiles, and the rest is text. Text queries see
    /// everything, and all queries see the text's keys. Otherwise, with `a = (i mod tile_len) div block` for query `i`, and `c`
    /// likewise for key `j`, the key is visible in every tile when `a − pre_tokens/block < c < a + next_tokens/block`. Hidden
    /// keys cost nothing. The formula is that of `self_attention`.
    RazorAttention = "razor_attention"
}
impl RazorAttention {
    /// Starts from the default attributes.
    /// - `tile_len`: Tokens in a tile.
    /// - `q_tiles`: Tiles of queries.
    /// - `kv_tiles`: Tiles of keys.
    pub fn new(tile_len: i64, q_tiles: i64, kv_tiles: i64) -> Self { Self(Vec::new()).with("tile_len", tile_len).with("q_tiles", q_tiles).with("kv_tiles", kv_tiles) }
    /// How far back a query sees, with its own block. A multiple of `block`. The default is `128`.
    pub fn pre_tokens(self, value: i64) -> Self { self.with("pre_tokens", value) }
    /// How far on it sees, likewise. The default is `128`.
    pub fn next_tokens(self, value: i64) -> Self { self.with("next_tokens", value) }
    /// Tokens in a block. The default is `128`.
    pub fn block(self, value: i64) -> Self { self.with("block", value) }
    /// 0 means 1/√D. The default is `0.0`.
    pub fn scale(self, value: f64) -> Self { self.with("scale", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `k` a constant, as [`Op::new`] describes.
    pub fn constant_k(self, tensor: &Tensor) -> Self { self.with("k", tensor) }
    /// Makes the input `v` a constant, as [`Op::new`] describes.
    pub fn constant_v(self, tensor: &Tensor) -> Self { self.with("v", tensor) }
    /// Describes a node of a graph.
    /// - `q`: The queries. (`[B Sq Hq D]`, f32, f16, bf16)
    /// - `k`: The keys. Hkv divides Hq. (`[B Sk Hkv D]`, f32, f16, bf16)
    /// - `v`: The values. (`[B Sk Hkv Dv]`, f32, f16, bf16)
    pub fn node(self, q: Value, k: Value, v: Value) -> Binding<RazorAttention, Node, [Option<Value>; 3], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(q), Some(k), Some(v)], [Some(Target::New), None])
    }
}
impl Prepared<RazorAttention> {
    /// Gives a run its tensors.
    /// - `q`: The queries. (`[B Sq Hq D]`, f32, f16, bf16)
    /// - `k`: The keys. Hkv divides Hq. (`[B Sk Hkv D]`, f32, f16, bf16)
    /// - `v`: The values. (`[B Sk Hkv Dv]`, f32, f16, bf16)
    /// - `y`: The result. (`[B Sq Hq Dv]`, the type of `q`)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, k: impl Into<Option<&'a Tensor>>, v: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<RazorAttention, &'a Op, [Option<&'a Tensor>; 3], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into()], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `q`: The queries. (`[B Sq Hq D]`, f32, f16, bf16)
    /// - `k`: The keys. Hkv divides Hq. (`[B Sk Hkv D]`, f32, f16, bf16)
    /// - `v`: The values. (`[B Sk Hkv Dv]`, f32, f16, bf16)
    /// - `y`: The result. (`[B Sq Hq Dv]`, the type of `q`)
    pub fn slices<'a>(&'a self, q: Input<'a>, k: impl Into<Option<Input<'a>>>, v: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<RazorAttention, &'a Op, [Option<Input<'a>>; 3], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into()], [Some(y), None])
    }
}
impl<On, I, O> Binding<RazorAttention, On, [Option<I>; 3], [Option<O>; 2]> {
    /// The result. (`[B Sq Hq Dv]`, the type of `q`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// The logarithm of each row's denominator. (`[B Sq Hq]`, f32)
    pub fn lse(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Sums, means, extremes or their positions, over some axes.
    ///
    /// The sum of no elements is 0 and their mean is NaN; their extremes are refused. An extreme is NaN if any element is.
    /// `argmax` and `argmin` give the first extreme or the first NaN, counted over the reduced axes in row-major order.
    Reduce = "reduce"
}
choices! {
    /// The values of `op` in [`Reduce`].
    ReduceOp:
    Sum = "sum",
    Mean = "mean",
    Max = "max",
    Min = "min",
    Argmax = "argmax",
    Argmin = "argmin",
}
impl Reduce {
    /// Starts from the default attributes.
    /// - `op`: What is computed.
    pub fn new(op: ReduceOp) -> Self { Self(Vec::new()).with("op", op) }
    /// The axes that are reduced; all if empty.
    pub fn axes(self, value: &[i64]) -> Self { self.with("axes", value) }
    /// Keeps the reduced axes, with size 1. The default is `false`.
    pub fn keep_dims(self, value: bool) -> Self { self.with("keep_dims", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Any shape. (f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<Reduce, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Reduce> {
    /// Gives a run its tensors.
    /// - `x`: Any shape. (f32, f16, bf16)
    /// - `y`: The other axes of `x`. It has the type of `x`, or i32 for a position. (f32, f16, bf16, i32)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Reduce, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Any shape. (f32, f16, bf16)
    /// - `y`: The other axes of `x`. It has the type of `x`, or i32 for a position. (f32, f16, bf16, i32)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Reduce, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Reduce, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The other axes of `x`. It has the type of `x`, or i32 for a position. (f32, f16, bf16, i32)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Gives each rank its equal part of what `all_reduce` would give.
    ///
    /// The number of ranks must divide the axis; otherwise use `reduce_scatter_v`. On the host, `y` may be this rank's slice of
    /// `x`.
    ReduceScatter = "reduce_scatter"
}
collective!(ReduceScatter);
choices! {
    /// The values of `op` in [`ReduceScatter`].
    ReduceScatterOp:
    Sum = "sum",
    Prod = "prod",
    Min = "min",
    Max = "max",
}
impl ReduceScatter {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. The default is `sum`.
    pub fn op(self, value: ReduceScatterOp) -> Self { self.with("op", value) }
    /// A negative one counts from the end. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    pub fn node(self, x: Value) -> Binding<ReduceScatter, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<ReduceScatter> {
    /// Gives a run its tensors.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: Like `x`, with `axis` shorter by the number of ranks. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<ReduceScatter, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: This rank's. (`[...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: Like `x`, with `axis` shorter by the number of ranks. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<ReduceScatter, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<ReduceScatter, On, [Option<I>; 1], [Option<O>; 1]> {
    /// Like `x`, with `axis` shorter by the number of ranks. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Gives each rank some rows of what `all_reduce` would give.
    ///
    /// Every rank gives the same counts and offsets. A count may be 0, and parts may overlap or leave rows out. On the host, `y`
    /// may be a slice of `x`.
    ReduceScatterV = "reduce_scatter_v"
}
collective!(ReduceScatterV);
choices! {
    /// The values of `op` in [`ReduceScatterV`].
    ReduceScatterVOp:
    Sum = "sum",
    Prod = "prod",
    Min = "min",
    Max = "max",
}
impl ReduceScatterV {
    /// Starts from the default attributes.
    /// - `counts`: How many rows each rank gets.
    pub fn new(counts: &[i64]) -> Self { Self(Vec::new()).with("counts", counts) }
    /// Each rank's first row. If empty, the parts lie end to end.
    pub fn offsets(self, value: &[i64]) -> Self { self.with("offsets", value) }
    /// Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. The default is `sum`.
    pub fn op(self, value: ReduceScatterVOp) -> Self { self.with("op", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: This rank's. (`[? ...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    pub fn node(self, x: Value) -> Binding<ReduceScatterV, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<ReduceScatterV> {
    /// Gives a run its tensors.
    /// - `x`: This rank's. (`[? ...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: This rank's count of rows. (`[? ...]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<ReduceScatterV, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: This rank's. (`[? ...]`, f32, f16, bf16, f64, i8, u8, i32, i64)
    /// - `y`: This rank's count of rows. (`[? ...]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<ReduceScatterV, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<ReduceScatterV, On, [Option<I>; 1], [Option<O>; 1]> {
    /// This rank's count of rows. (`[? ...]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Decodes sequences that share prefixes, and reads each prefix once for all who share it.
    ///
    /// Sequence `b` has one query, which sees the first `shared_lens[g]` keys of the prefix `g = group[b]`, and then the first
    /// `kv_lens[b]` of its own. Either part may be empty, and what lies past them may hold anything. The formula is that of
    /// `self_attention`. A group or a length that is out of range fails the command.
    RelayAttention = "relay_attention"
}
impl RelayAttention {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// 0 means 1/√D. The default is `0.0`.
    pub fn scale(self, value: f64) -> Self { self.with("scale", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `k` a constant, as [`Op::new`] describes.
    pub fn constant_k(self, tensor: &Tensor) -> Self { self.with("k", tensor) }
    /// Makes the input `v` a constant, as [`Op::new`] describes.
    pub fn constant_v(self, tensor: &Tensor) -> Self { self.with("v", tensor) }
    /// Makes the input `shared_k` a constant, as [`Op::new`] describes.
    pub fn constant_shared_k(self, tensor: &Tensor) -> Self { self.with("shared_k", tensor) }
    /// Makes the input `shared_v` a constant, as [`Op::new`] describes.
    pub fn constant_shared_v(self, tensor: &Tensor) -> Self { self.with("shared_v", tensor) }
    /// Makes the input `kv_lens` a constant, as [`Op::new`] describes.
    pub fn constant_kv_lens(self, tensor: &Tensor) -> Self { self.with("kv_lens", tensor) }
    /// Makes the input `group` a constant, as [`Op::new`] describes.
    pub fn constant_group(self, tensor: &Tensor) -> Self { self.with("group", tensor) }
    /// Makes the input `shared_lens` a constant, as [`Op::new`] describes.
    pub fn constant_shared_lens(self, tensor: &Tensor) -> Self { self.with("shared_lens", tensor) }
    /// Describes a node of a graph.
    /// - `q`: One query for each sequence. (`[B Hq D]`, f32, f16, bf16)
    /// - `k`: Each sequence's own keys. Hkv divides Hq. (`[B S Hkv D]`, f32, f16, bf16)
    /// - `v`: Their values. (`[B S Hkv Dv]`, f32, f16, bf16)
    /// - `shared_k`: The prefixes' keys. (`[G Sp Hkv D]`, f32, f16, bf16)
    /// - `shared_v`: Their values. (`[G Sp Hkv Dv]`, f32, f16, bf16)
    /// - `kv_lens`: Keys per sequence, without its prefix. (`[B]`, i32, i64)
    /// - `group`: Each sequence's prefix, or −1 for none. (`[B]`, i32, i64)
    /// - `shared_lens`: Keys per prefix. (`[G]`, i32, i64)
    pub fn node(self, q: Value, k: Value, v: Value, shared_k: Value, shared_v: Value, kv_lens: Value, group: Value, shared_lens: Value) -> Binding<RelayAttention, Node, [Option<Value>; 8], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(q), Some(k), Some(v), Some(shared_k), Some(shared_v), Some(kv_lens), Some(group), Some(shared_lens)], [Some(Target::New), None])
    }
}
impl Prepared<RelayAttention> {
    /// Gives a run its tensors.
    /// - `q`: One query for each sequence. (`[B Hq D]`, f32, f16, bf16)
    /// - `k`: Each sequence's own keys. Hkv divides Hq. (`[B S Hkv D]`, f32, f16, bf16)
    /// - `v`: Their values. (`[B S Hkv Dv]`, f32, f16, bf16)
    /// - `shared_k`: The prefixes' keys. (`[G Sp Hkv D]`, f32, f16, bf16)
    /// - `shared_v`: Their values. (`[G Sp Hkv Dv]`, f32, f16, bf16)
    /// - `kv_lens`: Keys per sequence, without its prefix. (`[B]`, i32, i64)
    /// - `group`: Each sequence's prefix, or −1 for none. (`[B]`, i32, i64)
    /// - `shared_lens`: Keys per prefix. (`[G]`, i32, i64)
    /// - `y`: The result. (`[B Hq Dv]`, the type of `q`)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, k: impl Into<Option<&'a Tensor>>, v: impl Into<Option<&'a Tensor>>, shared_k: impl Into<Option<&'a Tensor>>, shared_v: impl Into<Option<&'a Tensor>>, kv_lens: impl Into<Option<&'a Tensor>>, group: impl Into<Option<&'a Tensor>>, shared_lens: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<RelayAttention, &'a Op, [Option<&'a Tensor>; 8], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into(), shared_k.into(), shared_v.into(), kv_lens.into(), group.into(), shared_lens.into()], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `q`: One query for each sequence. (`[B Hq D]`, f32, f16, bf16)
    /// - `k`: Each sequence's own keys. Hkv divides Hq. (`[B S Hkv D]`, f32, f16, bf16)
    /// - `v`: Their values. (`[B S Hkv Dv]`, f32, f16, bf16)
    /// - `shared_k`: The prefixes' keys. (`[G Sp Hkv D]`, f32, f16, bf16)
    /// - `shared_v`: Their values. (`[G Sp Hkv Dv]`, f32, f16, bf16)
    /// - `kv_lens`: Keys per sequence, without its prefix. (`[B]`, i32, i64)
    /// - `group`: Each sequence's prefix, or −1 for none. (`[B]`, i32, i64)
    /// - `shared_lens`: Keys per prefix. (`[G]`, i32, i64)
    /// - `y`: The result. (`[B Hq Dv]`, the type of `q`)
    pub fn slices<'a>(&'a self, q: Input<'a>, k: impl Into<Option<Input<'a>>>, v: impl Into<Option<Input<'a>>>, shared_k: impl Into<Option<Input<'a>>>, shared_v: impl Into<Option<Input<'a>>>, kv_lens: impl Into<Option<Input<'a>>>, group: impl Into<Option<Input<'a>>>, shared_lens: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<RelayAttention, &'a Op, [Option<Input<'a>>; 8], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into(), shared_k.into(), shared_v.into(), kv_lens.into(), group.into(), shared_lens.into()], [Some(y), None])
    }
}
impl<On, I, O> Binding<RelayAttention, On, [Option<I>; 8], [Option<O>; 2]> {
    /// The result. (`[B Hq Dv]`, the type of `q`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// The logarithm of each row's denominator. (`[B Hq]`, f32)
    pub fn lse(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Writes new keys and values into their slots of a paged cache.
    ///
    /// `cache[slot div BS, slot mod BS] = k[t]`, converted to the cache's type. An i8 cache gets
    /// `saturate(round(k/scale) + zero)`. Other slots keep their bytes. A negative slot is padding and is skipped, and one that
    /// is too large fails the command. A slot named twice is left unspecified.
    ReshapeAndCache = "reshape_and_cache"
}
impl ReshapeAndCache {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Makes the input `k` a constant, as [`Op::new`] describes.
    pub fn constant_k(self, tensor: &Tensor) -> Self { self.with("k", tensor) }
    /// Makes the input `v` a constant, as [`Op::new`] describes.
    pub fn constant_v(self, tensor: &Tensor) -> Self { self.with("v", tensor) }
    /// Makes the input `slots` a constant, as [`Op::new`] describes.
    pub fn constant_slots(self, tensor: &Tensor) -> Self { self.with("slots", tensor) }
    /// Makes the input `k_scale` a constant, as [`Op::new`] describes.
    pub fn constant_k_scale(self, tensor: &Tensor) -> Self { self.with("k_scale", tensor) }
    /// Makes the input `v_scale` a constant, as [`Op::new`] describes.
    pub fn constant_v_scale(self, tensor: &Tensor) -> Self { self.with("v_scale", tensor) }
    /// Makes the input `k_zero` a constant, as [`Op::new`] describes.
    pub fn constant_k_zero(self, tensor: &Tensor) -> Self { self.with("k_zero", tensor) }
    /// Makes the input `v_zero` a constant, as [`Op::new`] describes.
    pub fn constant_v_zero(self, tensor: &Tensor) -> Self { self.with("v_zero", tensor) }
    /// Describes a node of a graph.
    /// - `k`: The new keys. (`[T Hkv D]`, f32, f16, bf16)
    /// - `slots`: Where each token goes. (`[T]`, i32, i64)
    /// - `k_cache`: NB blocks of BS keys. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    pub fn node(self, k: Value, slots: Value, k_cache: Target) -> Binding<ReshapeAndCache, Node, [Option<Value>; 7], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(k), None, Some(slots), None, None, None, None], [Some(k_cache), None])
    }
}
impl Prepared<ReshapeAndCache> {
    /// Gives a run its tensors.
    /// - `k`: The new keys. (`[T Hkv D]`, f32, f16, bf16)
    /// - `slots`: Where each token goes. (`[T]`, i32, i64)
    /// - `k_cache`: NB blocks of BS keys. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    pub fn tensors<'a>(&'a self, k: &'a Tensor, slots: impl Into<Option<&'a Tensor>>, k_cache: &'a Tensor) -> Binding<ReshapeAndCache, &'a Op, [Option<&'a Tensor>; 7], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(k), None, slots.into(), None, None, None, None], [Some(k_cache), None])
    }
    /// Gives a run borrowed memory.
    /// - `k`: The new keys. (`[T Hkv D]`, f32, f16, bf16)
    /// - `slots`: Where each token goes. (`[T]`, i32, i64)
    /// - `k_cache`: NB blocks of BS keys. (`[NB BS Hkv D]`, f32, f16, bf16, i8)
    pub fn slices<'a>(&'a self, k: Input<'a>, slots: impl Into<Option<Input<'a>>>, k_cache: Output<'a>) -> Binding<ReshapeAndCache, &'a Op, [Option<Input<'a>>; 7], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(k), None, slots.into(), None, None, None, None], [Some(k_cache), None])
    }
}
impl<On, I, O> Binding<ReshapeAndCache, On, [Option<I>; 7], [Option<O>; 2]> {
    /// The new values. Given exactly when `v_cache` is. (`[T Hkv Dv]`, f32, f16, bf16)
    pub fn v(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// Given exactly for i8 keys. Broadcasts to \[Hkv, D\]. (f32, f16, bf16)
    pub fn k_scale(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Given exactly for i8 values. Broadcasts to \[Hkv, Dv\]. (f32, f16, bf16)
    pub fn v_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// The code of 0 in i8 keys. Broadcasts to \[Hkv, D\]. (i8)
    pub fn k_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// The code of 0 in i8 values. Broadcasts to \[Hkv, Dv\]. (i8)
    pub fn v_zero(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// The values. (`[NB BS Hkv Dv]`, f32, f16, bf16, i8)
    pub fn v_cache(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Normalises to a root mean square of one.
    ///
    /// `s = x + residual`, rounded to the type of `x`. Then `y = s/√(mean(s²) + epsilon)·(weight + weight_offset) + bias` along
    /// the last axis.
    RmsNorm = "rms_norm"
}
choices! {
    /// The values of `quant` in [`RmsNorm`].
    RmsNormQuant:
    None = "none",
    Static = "static",
    Dynamic = "dynamic",
}
impl RmsNorm {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Keeps a row of zeros finite. The default is `1e-06`.
    pub fn epsilon(self, value: f64) -> Self { self.with("epsilon", value) }
    /// Added to `weight`. Gemma has 1. The default is `0.0`.
    pub fn weight_offset(self, value: f64) -> Self { self.with("weight_offset", value) }
    /// Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives `round(y/scale)` with `scale = max|row|/127`, or 1 for a row of zeros. The default is `none`.
    pub fn quant(self, value: RmsNormQuant) -> Self { self.with("quant", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `weight` a constant, as [`Op::new`] describes.
    pub fn constant_weight(self, tensor: &Tensor) -> Self { self.with("weight", tensor) }
    /// Makes the input `bias` a constant, as [`Op::new`] describes.
    pub fn constant_bias(self, tensor: &Tensor) -> Self { self.with("bias", tensor) }
    /// Makes the input `residual` a constant, as [`Op::new`] describes.
    pub fn constant_residual(self, tensor: &Tensor) -> Self { self.with("residual", tensor) }
    /// Makes the input `out_scale` a constant, as [`Op::new`] describes.
    pub fn constant_out_scale(self, tensor: &Tensor) -> Self { self.with("out_scale", tensor) }
    /// Makes the input `out_zero` a constant, as [`Op::new`] describes.
    pub fn constant_out_zero(self, tensor: &Tensor) -> Self { self.with("out_zero", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Rows of input. (`[... D]`, f32, f16, bf16)
    /// - `weight`: Scales each channel. (`[D]`, f32, f16, bf16)
    pub fn node(self, x: Value, weight: Value) -> Binding<RmsNorm, Node, [Option<Value>; 6], [Option<Target>; 3]> {
        Binding::new(self.into_node(), [Some(x), Some(weight), None, None, None, None], [Some(Target::New), None, None])
    }
}
impl Prepared<RmsNorm> {
    /// Gives a run its tensors.
    /// - `x`: Rows of input. (`[... D]`, f32, f16, bf16)
    /// - `weight`: Scales each channel. (`[D]`, f32, f16, bf16)
    /// - `y`: The result: as `x`, or i8 with `quant`. (`[... D]`, f32, f16, bf16, i8)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, weight: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<RmsNorm, &'a Op, [Option<&'a Tensor>; 6], [Option<&'a Tensor>; 3]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None], [Some(y), None, None])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Rows of input. (`[... D]`, f32, f16, bf16)
    /// - `weight`: Scales each channel. (`[D]`, f32, f16, bf16)
    /// - `y`: The result: as `x`, or i8 with `quant`. (`[... D]`, f32, f16, bf16, i8)
    pub fn slices<'a>(&'a self, x: Input<'a>, weight: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<RmsNorm, &'a Op, [Option<Input<'a>>; 6], [Option<Output<'a>>; 3]> {
        Binding::new(self, [Some(x), weight.into(), None, None, None, None], [Some(y), None, None])
    }
}
impl<On, I, O> Binding<RmsNorm, On, [Option<I>; 6], [Option<O>; 3]> {
    /// Added after normalising. (`[D]`, f32, f16, bf16)
    pub fn bias(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Added before normalising. (`[... D]`, the type of `x`)
    pub fn residual(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// For `quant=static`, which requires it. Broadcasts to `x`. (f32, f16, bf16)
    pub fn out_scale(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// For `quant=static`. Broadcasts to `x`. (i8)
    pub fn out_zero(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// The result: as `x`, or i8 with `quant`. (`[... D]`, f32, f16, bf16, i8)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// `s`. (`[... D]`, the type of `x`)
    pub fn sum(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
    /// For `quant=dynamic`: one per row, in the shape of the axes that are not normalised. (f32)
    pub fn scale(mut self, entry: O) -> Self { self.outputs[2] = Some(entry); self }
}

operator! {
    /// Rotates pairs of channels by an angle that depends on the position.
    ///
    /// Pair `i` of `(a, b)` becomes `(a·cos[i] − b·sin[i], b·cos[i] + a·sin[i])`. The first R = 2F channels are rotated and the
    /// rest are copied. `half` pairs channels `(i, i + R/2)`, and `interleaved` pairs `(2i, 2i + 1)`. A token uses the tables'
    /// row `positions[...]`, or else its index on the axis before the heads. A row out of range fails the command.
    Rope = "rope"
}
choices! {
    /// The values of `mode` in [`Rope`].
    RopeMode:
    Half = "half",
    Interleaved = "interleaved",
}
impl Rope {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Which channels form a pair. The default is `half`.
    pub fn mode(self, value: RopeMode) -> Self { self.with("mode", value) }
    /// Applies `half` inside each of this many equal parts of R. The default is `1`.
    pub fn sections(self, value: i64) -> Self { self.with("sections", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `cos` a constant, as [`Op::new`] describes.
    pub fn constant_cos(self, tensor: &Tensor) -> Self { self.with("cos", tensor) }
    /// Makes the input `sin` a constant, as [`Op::new`] describes.
    pub fn constant_sin(self, tensor: &Tensor) -> Self { self.with("sin", tensor) }
    /// Makes the input `k` a constant, as [`Op::new`] describes.
    pub fn constant_k(self, tensor: &Tensor) -> Self { self.with("k", tensor) }
    /// Makes the input `positions` a constant, as [`Op::new`] describes.
    pub fn constant_positions(self, tensor: &Tensor) -> Self { self.with("positions", tensor) }
    /// Describes a node of a graph.
    /// - `q`: Queries. (`[... Hq D]`, f32, f16, bf16)
    /// - `cos`: One row per position. 2F is at most D. (`[P F]`, f32, f16, bf16)
    /// - `sin`: Likewise. (`[P F]`, f32, f16, bf16)
    pub fn node(self, q: Value, cos: Value, sin: Value) -> Binding<Rope, Node, [Option<Value>; 5], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(q), Some(cos), Some(sin), None, None], [Some(Target::New), None])
    }
}
impl Prepared<Rope> {
    /// Gives a run its tensors.
    /// - `q`: Queries. (`[... Hq D]`, f32, f16, bf16)
    /// - `cos`: One row per position. 2F is at most D. (`[P F]`, f32, f16, bf16)
    /// - `sin`: Likewise. (`[P F]`, f32, f16, bf16)
    /// - `q_out`: The rotated queries. (`[... Hq D]`, the type of `q`)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, cos: impl Into<Option<&'a Tensor>>, sin: impl Into<Option<&'a Tensor>>, q_out: &'a Tensor) -> Binding<Rope, &'a Op, [Option<&'a Tensor>; 5], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(q), cos.into(), sin.into(), None, None], [Some(q_out), None])
    }
    /// Gives a run borrowed memory.
    /// - `q`: Queries. (`[... Hq D]`, f32, f16, bf16)
    /// - `cos`: One row per position. 2F is at most D. (`[P F]`, f32, f16, bf16)
    /// - `sin`: Likewise. (`[P F]`, f32, f16, bf16)
    /// - `q_out`: The rotated queries. (`[... Hq D]`, the type of `q`)
    pub fn slices<'a>(&'a self, q: Input<'a>, cos: impl Into<Option<Input<'a>>>, sin: impl Into<Option<Input<'a>>>, q_out: Output<'a>) -> Binding<Rope, &'a Op, [Option<Input<'a>>; 5], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(q), cos.into(), sin.into(), None, None], [Some(q_out), None])
    }
}
impl<On, I, O> Binding<Rope, On, [Option<I>; 5], [Option<O>; 2]> {
    /// Keys. (`[... Hkv D]`, f32, f16, bf16)
    pub fn k(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Each token's row in the tables. (`[...]`, i32, i64)
    pub fn positions(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// The rotated queries. (`[... Hq D]`, the type of `q`)
    pub fn q_out(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// The rotated keys, if there are any. (`[... Hkv D]`, the type of `k`)
    pub fn k_out(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Writes or adds slices at indices along one axis, in place: the inverse of `gather`.
    ///
    /// Updates apply in the row-major order of `index`, so with `set` the last of duplicates stays. `add` sums 16-bit floats
    /// in f32 and rounds once, wraps integers, and refuses bool. A negative index counts from the end. One that is still out
    /// of range fails the command.
    Scatter = "scatter"
}
choices! {
    /// The values of `op` in [`Scatter`].
    ScatterOp:
    Set = "set",
    Add = "add",
}
impl Scatter {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis of `x` that is indexed. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// What an update does to its slice. The default is `set`.
    pub fn op(self, value: ScatterOp) -> Self { self.with("op", value) }
    /// Makes the input `index` a constant, as [`Op::new`] describes.
    pub fn constant_index(self, tensor: &Tensor) -> Self { self.with("index", tensor) }
    /// Makes the input `updates` a constant, as [`Op::new`] describes.
    pub fn constant_updates(self, tensor: &Tensor) -> Self { self.with("updates", tensor) }
    /// Describes a node of a graph.
    /// - `index`: Any shape. (i32, i64)
    /// - `updates`: The axes `x[:axis]`, then those of `index`, then `x[axis+1:]`. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `x`: Slices that no index names keep their bytes. (the type of `updates`)
    pub fn node(self, index: Value, updates: Value, x: Target) -> Binding<Scatter, Node, [Option<Value>; 2], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(index), Some(updates)], [Some(x)])
    }
}
impl Prepared<Scatter> {
    /// Gives a run its tensors.
    /// - `index`: Any shape. (i32, i64)
    /// - `updates`: The axes `x[:axis]`, then those of `index`, then `x[axis+1:]`. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `x`: Slices that no index names keep their bytes. (the type of `updates`)
    pub fn tensors<'a>(&'a self, index: &'a Tensor, updates: impl Into<Option<&'a Tensor>>, x: &'a Tensor) -> Binding<Scatter, &'a Op, [Option<&'a Tensor>; 2], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(index), updates.into()], [Some(x)])
    }
    /// Gives a run borrowed memory.
    /// - `index`: Any shape. (i32, i64)
    /// - `updates`: The axes `x[:axis]`, then those of `index`, then `x[axis+1:]`. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `x`: Slices that no index names keep their bytes. (the type of `updates`)
    pub fn slices<'a>(&'a self, index: Input<'a>, updates: impl Into<Option<Input<'a>>>, x: Output<'a>) -> Binding<Scatter, &'a Op, [Option<Input<'a>>; 2], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(index), updates.into()], [Some(x)])
    }
}

operator! {
    /// Attends over dense keys and values.
    ///
    /// Inputs of rank 4 are sequences padded to one length. Those of rank 3 are sequences packed end to end, and need both
    /// lengths. Query `i` of a sequence is at position `p = i + kv_len − q_len`, and query head `h` reads key head
    /// `h div (Hq/Hkv)`. An i8 key or value is `(code − zero)·scale`.
    ///
    /// ```text
    /// s[j] = scale · q_scale · (q·k[j])
    /// s[j] = softcap · tanh(s[j]/softcap)            if softcap > 0
    /// s[j] = clamp(s[j], clamp_min, clamp_max) − alibi_slopes[h]·|p − j| + mask[j]
    /// visible: j < kv_len;  j ≤ p if causal;  j > p − window if window > 0
    /// y = Σ softmax(s)[j]·v[j]      lse = ln Σ exp(s[j])      over visible j
    /// ```
    ///
    /// A row that sees nothing, or is past `q_lens`, gives `y = 0` and `lse = −∞`. Padding and hidden keys may hold anything.
    /// A length that is out of range fails the command. So do packed lengths that do not sum to their axis, or that a mask
    /// does not cover.
    SelfAttention = "self_attention"
}
choices! {
    /// The values of `alibi` in [`SelfAttention`].
    SelfAttentionAlibi:
    Linear = "linear",
    Sqrt = "sqrt",
}
impl SelfAttention {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Hides later keys. The default is `false`.
    pub fn causal(self, value: bool) -> Self { self.with("causal", value) }
    /// 0 means 1/√D. The default is `0.0`.
    pub fn scale(self, value: f64) -> Self { self.with("scale", value) }
    /// How many keys back a query sees, its own included. 0 means all. The default is `0`.
    pub fn window(self, value: i64) -> Self { self.with("window", value) }
    /// Bounds the scores smoothly. 0 turns it off. The default is `0.0`.
    pub fn softcap(self, value: f64) -> Self { self.with("softcap", value) }
    /// The least score. The default is `-inf`.
    pub fn clamp_min(self, value: f64) -> Self { self.with("clamp_min", value) }
    /// The greatest score. The default is `inf`.
    pub fn clamp_max(self, value: f64) -> Self { self.with("clamp_max", value) }
    /// With `sqrt`, the penalty uses the distance's square root. The default is `linear`.
    pub fn alibi(self, value: SelfAttentionAlibi) -> Self { self.with("alibi", value) }
    /// Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums stay f32. The host does not round.
    pub fn compute(self, value: DType) -> Self { self.with("compute", value) }
    /// Makes the input `q` a constant, as [`Op::new`] describes.
    pub fn constant_q(self, tensor: &Tensor) -> Self { self.with("q", tensor) }
    /// Makes the input `k` a constant, as [`Op::new`] describes.
    pub fn constant_k(self, tensor: &Tensor) -> Self { self.with("k", tensor) }
    /// Makes the input `v` a constant, as [`Op::new`] describes.
    pub fn constant_v(self, tensor: &Tensor) -> Self { self.with("v", tensor) }
    /// Makes the input `q_lens` a constant, as [`Op::new`] describes.
    pub fn constant_q_lens(self, tensor: &Tensor) -> Self { self.with("q_lens", tensor) }
    /// Makes the input `kv_lens` a constant, as [`Op::new`] describes.
    pub fn constant_kv_lens(self, tensor: &Tensor) -> Self { self.with("kv_lens", tensor) }
    /// Makes the input `mask` a constant, as [`Op::new`] describes.
    pub fn constant_mask(self, tensor: &Tensor) -> Self { self.with("mask", tensor) }
    /// Makes the input `alibi_slopes` a constant, as [`Op::new`] describes.
    pub fn constant_alibi_slopes(self, tensor: &Tensor) -> Self { self.with("alibi_slopes", tensor) }
    /// Makes the input `q_scale` a constant, as [`Op::new`] describes.
    pub fn constant_q_scale(self, tensor: &Tensor) -> Self { self.with("q_scale", tensor) }
    /// Makes the input `k_scale` a constant, as [`Op::new`] describes.
    pub fn constant_k_scale(self, tensor: &Tensor) -> Self { self.with("k_scale", tensor) }
    /// Makes the input `v_scale` a constant, as [`Op::new`] describes.
    pub fn constant_v_scale(self, tensor: &Tensor) -> Self { self.with("v_scale", tensor) }
    /// Makes the input `k_zero` a constant, as [`Op::new`] describes.
    pub fn constant_k_zero(self, tensor: &Tensor) -> Self { self.with("k_zero", tensor) }
    /// Makes the input `v_zero` a constant, as [`Op::new`] describes.
    pub fn constant_v_zero(self, tensor: &Tensor) -> Self { self.with("v_zero", tensor) }
    /// Describes a node of a graph.
    /// - `q`: \[B, Sq, Hq, D\], or packed \[T, Hq, D\]. (`[... Hq D]`, f32, f16, bf16)
    /// - `k`: \[B, Sk, Hkv, D\], or packed \[Tk, Hkv, D\]. Hkv divides Hq. (f32, f16, bf16, i8)
    /// - `v`: Like `k`, with Dv channels. It may be a view of `k`. (f32, f16, bf16, i8)
    pub fn node(self, q: Value, k: Value, v: Value) -> Binding<SelfAttention, Node, [Option<Value>; 12], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(q), Some(k), Some(v), None, None, None, None, None, None, None, None, None], [Some(Target::New), None])
    }
}
impl Prepared<SelfAttention> {
    /// Gives a run its tensors.
    /// - `q`: \[B, Sq, Hq, D\], or packed \[T, Hq, D\]. (`[... Hq D]`, f32, f16, bf16)
    /// - `k`: \[B, Sk, Hkv, D\], or packed \[Tk, Hkv, D\]. Hkv divides Hq. (f32, f16, bf16, i8)
    /// - `v`: Like `k`, with Dv channels. It may be a view of `k`. (f32, f16, bf16, i8)
    /// - `y`: The result. (`[... Hq Dv]`, the type of `q`)
    pub fn tensors<'a>(&'a self, q: &'a Tensor, k: impl Into<Option<&'a Tensor>>, v: impl Into<Option<&'a Tensor>>, y: &'a Tensor) -> Binding<SelfAttention, &'a Op, [Option<&'a Tensor>; 12], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into(), None, None, None, None, None, None, None, None, None], [Some(y), None])
    }
    /// Gives a run borrowed memory.
    /// - `q`: \[B, Sq, Hq, D\], or packed \[T, Hq, D\]. (`[... Hq D]`, f32, f16, bf16)
    /// - `k`: \[B, Sk, Hkv, D\], or packed \[Tk, Hkv, D\]. Hkv divides Hq. (f32, f16, bf16, i8)
    /// - `v`: Like `k`, with Dv channels. It may be a view of `k`. (f32, f16, bf16, i8)
    /// - `y`: The result. (`[... Hq Dv]`, the type of `q`)
    pub fn slices<'a>(&'a self, q: Input<'a>, k: impl Into<Option<Input<'a>>>, v: impl Into<Option<Input<'a>>>, y: Output<'a>) -> Binding<SelfAttention, &'a Op, [Option<Input<'a>>; 12], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(q), k.into(), v.into(), None, None, None, None, None, None, None, None, None], [Some(y), None])
    }
}
impl<On, I, O> Binding<SelfAttention, On, [Option<I>; 12], [Option<O>; 2]> {
    /// Queries per sequence. Absent means Sq. (`[B]`, i32, i64)
    pub fn q_lens(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Keys per sequence. Absent means Sk. (`[B]`, i32, i64)
    pub fn kv_lens(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// Broadcasts to \[B, Hq, Sq, Sk\], indexed within each sequence. A float is added; false hides. (f32, f16, bf16, bool)
    pub fn mask(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// Penalises distance. (`[Hq]`, f32, f16, bf16)
    pub fn alibi_slopes(mut self, entry: I) -> Self { self.inputs[6] = Some(entry); self }
    /// Scales each token's scores. Broadcasts to \[B, Sq\], or \[T\]. (f32, f16, bf16)
    pub fn q_scale(mut self, entry: I) -> Self { self.inputs[7] = Some(entry); self }
    /// Given exactly for i8 keys. Broadcasts to \[Hkv, D\]. (f32, f16, bf16)
    pub fn k_scale(mut self, entry: I) -> Self { self.inputs[8] = Some(entry); self }
    /// Given exactly for i8 values. Broadcasts to \[Hkv, Dv\]. (f32, f16, bf16)
    pub fn v_scale(mut self, entry: I) -> Self { self.inputs[9] = Some(entry); self }
    /// The code of 0 in i8 keys. Broadcasts to \[Hkv, D\]. (i8)
    pub fn k_zero(mut self, entry: I) -> Self { self.inputs[10] = Some(entry); self }
    /// The code of 0 in i8 values. Broadcasts to \[Hkv, Dv\]. (i8)
    pub fn v_zero(mut self, entry: I) -> Self { self.inputs[11] = Some(entry); self }
    /// The result. (`[... Hq Dv]`, the type of `q`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// The logarithm of each row's denominator. (`[... Hq]`, f32)
    pub fn lse(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Copies ranges of some axes.
    ///
    /// Each is `start:end:step` as Python has it: a negative bound counts from the end, bounds are then clamped to the axis,
    /// and a negative step walks backwards.
    Slice = "slice"
}
impl Slice {
    /// Starts from the default attributes.
    /// - `starts`: The first index of each range.
    /// - `ends`: The index that each range stops before.
    pub fn new(starts: &[i64], ends: &[i64]) -> Self { Self(Vec::new()).with("starts", starts).with("ends", ends) }
    /// The axis of each range; 0, 1, 2 and so on if empty.
    pub fn axes(self, value: &[i64]) -> Self { self.with("axes", value) }
    /// None may be 0; all 1 if empty.
    pub fn steps(self, value: &[i64]) -> Self { self.with("steps", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<Slice, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Slice> {
    /// Gives a run its tensors.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The elements in all the ranges. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Slice, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The elements in all the ranges. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Slice, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Slice, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The elements in all the ranges. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Turns scores into probabilities.
    ///
    /// `y = exp(x − max)/Σ exp(x − max)` along `axis`, or its logarithm. A row of only −∞ gives zeros, or −∞ with `log`.
    Softmax = "softmax"
}
impl Softmax {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis that sums to one. The default is `-1`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Gives the logarithm. The default is `false`.
    pub fn log(self, value: bool) -> Self { self.with("log", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<Softmax, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Softmax> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    /// - `y`: The result. (`[...]`, the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Softmax, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (`[...]`, f32, f16, bf16)
    /// - `y`: The result. (`[...]`, the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Softmax, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Softmax, On, [Option<I>; 1], [Option<O>; 1]> {
    /// The result. (`[...]`, the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}

operator! {
    /// Cuts a tensor into parts along one axis.
    ///
    /// There is one output for each of `sizes`, or else `parts` equal ones.
    Split = "split"
}
impl Split {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// The axis that is cut. The default is `0`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// The parts' sizes on the axis, which sum to that of `x`. Some may be 0.
    pub fn sizes(self, value: &[i64]) -> Self { self.with("sizes", value) }
    /// Counts only if `sizes` is empty. It must divide the axis. The default is `2`.
    pub fn parts(self, value: i64) -> Self { self.with("parts", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The parts, in order. (the type of `x`)
    pub fn node(self, x: Value, y: impl IntoIterator<Item = Target>) -> Binding<Split, Node, [Option<Value>; 1], Vec<Option<Target>>> {
        Binding::new(self.into_node(), [Some(x)], super::spread([], y))
    }
}
impl Prepared<Split> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The parts, in order. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: impl IntoIterator<Item = &'a Tensor>) -> Binding<Split, &'a Op, [Option<&'a Tensor>; 1], Vec<Option<&'a Tensor>>> {
        Binding::new(self, [Some(x)], super::spread([], y))
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: The parts, in order. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: impl IntoIterator<Item = Output<'a>>) -> Binding<Split, &'a Op, [Option<Input<'a>>; 1], Vec<Option<Output<'a>>>> {
        Binding::new(self, [Some(x)], super::spread([], y))
    }
}

operator! {
    /// The largest or smallest elements along one axis, in order.
    ///
    /// Ties go to the lower index, and NaN is larger than every number.
    TopK = "top_k"
}
impl TopK {
    /// Starts from the default attributes.
    /// - `k`: How many; at most the size of the axis.
    pub fn new(k: i64) -> Self { Self(Vec::new()).with("k", k) }
    /// The axis that is ranked. The default is `-1`.
    pub fn axis(self, value: i64) -> Self { self.with("axis", value) }
    /// Otherwise the smallest come first. The default is `true`.
    pub fn largest(self, value: bool) -> Self { self.with("largest", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: At least one axis. (f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<TopK, Node, [Option<Value>; 1], [Option<Target>; 2]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New), Some(Target::New)])
    }
}
impl Prepared<TopK> {
    /// Gives a run its tensors.
    /// - `x`: At least one axis. (f32, f16, bf16)
    /// - `values`: Like `x`, with `k` on the axis. (the type of `x`)
    /// - `index`: Where each of `values` is on the axis of `x`. (i32)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, values: &'a Tensor, index: &'a Tensor) -> Binding<TopK, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 2]> {
        Binding::new(self, [Some(x)], [Some(values), Some(index)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: At least one axis. (f32, f16, bf16)
    /// - `values`: Like `x`, with `k` on the axis. (the type of `x`)
    /// - `index`: Where each of `values` is on the axis of `x`. (i32)
    pub fn slices<'a>(&'a self, x: Input<'a>, values: Output<'a>, index: Output<'a>) -> Binding<TopK, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 2]> {
        Binding::new(self, [Some(x)], [Some(values), Some(index)])
    }
}
impl<On, I, O> Binding<TopK, On, [Option<I>; 1], [Option<O>; 2]> {
    /// Like `x`, with `k` on the axis. (the type of `x`)
    pub fn values(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// Where each of `values` is on the axis of `x`. (i32)
    pub fn index(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
}

operator! {
    /// Draws one token per row, from its most likely ones.
    ///
    /// With `input="logits"` the weights are `softmax(x/temperature)`, and temperature 0 is the argmax. They are sorted in
    /// descending order, ties to the lower index. The first `top_k` are kept and renormalised; of those, the shortest prefix
    /// whose sum reaches `top_p`. The draw is the first entry whose running sum exceeds `u` times the total. Negative and NaN
    /// weights count as 0, and a row with nothing to pick gives −1.
    ///
    /// `u` is `uniform[b, 0]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter
    /// `(step low, step high, 0, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.
    TopkToppSampling = "topk_topp_sampling"
}
choices! {
    /// The values of `input` in [`TopkToppSampling`].
    TopkToppSamplingInput:
    Probs = "probs",
    Logits = "logits",
}
impl TopkToppSampling {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// What `x` holds. Weights need not sum to 1. The default is `probs`.
    pub fn input(self, value: TopkToppSamplingInput) -> Self { self.with("input", value) }
    /// Divides logits. It has no effect on `probs`. The default is `1.0`.
    pub fn temperature(self, value: f64) -> Self { self.with("temperature", value) }
    /// 0 or less keeps all. The default is `0`.
    pub fn top_k(self, value: i64) -> Self { self.with("top_k", value) }
    /// At least one token is always kept. The default is `1.0`.
    pub fn top_p(self, value: f64) -> Self { self.with("top_p", value) }
    /// m. The default is `0`.
    pub fn num_logprobs(self, value: i64) -> Self { self.with("num_logprobs", value) }
    /// The key when there is no `rng`. The default is `0`.
    pub fn seed(self, value: i64) -> Self { self.with("seed", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Makes the input `row_top_k` a constant, as [`Op::new`] describes.
    pub fn constant_row_top_k(self, tensor: &Tensor) -> Self { self.with("row_top_k", tensor) }
    /// Makes the input `row_top_p` a constant, as [`Op::new`] describes.
    pub fn constant_row_top_p(self, tensor: &Tensor) -> Self { self.with("row_top_p", tensor) }
    /// Makes the input `row_temperature` a constant, as [`Op::new`] describes.
    pub fn constant_row_temperature(self, tensor: &Tensor) -> Self { self.with("row_temperature", tensor) }
    /// Makes the input `uniform` a constant, as [`Op::new`] describes.
    pub fn constant_uniform(self, tensor: &Tensor) -> Self { self.with("uniform", tensor) }
    /// Makes the input `rng` a constant, as [`Op::new`] describes.
    pub fn constant_rng(self, tensor: &Tensor) -> Self { self.with("rng", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Weights or logits. (`[B V]`, f32, f16, bf16)
    pub fn node(self, x: Value) -> Binding<TopkToppSampling, Node, [Option<Value>; 6], [Option<Target>; 4]> {
        Binding::new(self.into_node(), [Some(x), None, None, None, None, None], [Some(Target::New), None, None, None])
    }
}
impl Prepared<TopkToppSampling> {
    /// Gives a run its tensors.
    /// - `x`: Weights or logits. (`[B V]`, f32, f16, bf16)
    /// - `index`: The token drawn. (`[B]`, i32)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, index: &'a Tensor) -> Binding<TopkToppSampling, &'a Op, [Option<&'a Tensor>; 6], [Option<&'a Tensor>; 4]> {
        Binding::new(self, [Some(x), None, None, None, None, None], [Some(index), None, None, None])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Weights or logits. (`[B V]`, f32, f16, bf16)
    /// - `index`: The token drawn. (`[B]`, i32)
    pub fn slices<'a>(&'a self, x: Input<'a>, index: Output<'a>) -> Binding<TopkToppSampling, &'a Op, [Option<Input<'a>>; 6], [Option<Output<'a>>; 4]> {
        Binding::new(self, [Some(x), None, None, None, None, None], [Some(index), None, None, None])
    }
}
impl<On, I, O> Binding<TopkToppSampling, On, [Option<I>; 6], [Option<O>; 4]> {
    /// Overrides `top_k`. (`[B]`, i32, i64)
    pub fn row_top_k(mut self, entry: I) -> Self { self.inputs[1] = Some(entry); self }
    /// Overrides `top_p`. (`[B]`, f32, f16, bf16)
    pub fn row_top_p(mut self, entry: I) -> Self { self.inputs[2] = Some(entry); self }
    /// Overrides `temperature`. (`[B]`, f32, f16, bf16)
    pub fn row_temperature(mut self, entry: I) -> Self { self.inputs[3] = Some(entry); self }
    /// Each row's `u`, from 0 up to but not including 1. (`[B 1]`, f32, f16, bf16)
    pub fn uniform(mut self, entry: I) -> Self { self.inputs[4] = Some(entry); self }
    /// Each row's seed and step. (`[B 2]`, i64)
    pub fn rng(mut self, entry: I) -> Self { self.inputs[5] = Some(entry); self }
    /// The token drawn. (`[B]`, i32)
    pub fn index(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
    /// Its probability in the final distribution. (`[B]`, f32)
    pub fn prob(mut self, entry: O) -> Self { self.outputs[1] = Some(entry); self }
    /// The m = `num_logprobs` most likely tokens, padded with −1. (`[B m]`, i32)
    pub fn top_index(mut self, entry: O) -> Self { self.outputs[2] = Some(entry); self }
    /// Their log probabilities, padded with −∞. (`[B m]`, f32)
    pub fn top_logprobs(mut self, entry: O) -> Self { self.outputs[3] = Some(entry); self }
}

operator! {
    /// Copies a tensor with its axes in another order.
    ///
    /// Operators take any strides, so a view does the same with no copy. This is for when the elements must move.
    Transpose = "transpose"
}
impl Transpose {
    /// Starts from the default attributes.
    pub fn new() -> Self { Self(Vec::new()) }
    /// Each axis of `x` once. If empty, they are reversed.
    pub fn perm(self, value: &[i64]) -> Self { self.with("perm", value) }
    /// Makes the input `x` a constant, as [`Op::new`] describes.
    pub fn constant_x(self, tensor: &Tensor) -> Self { self.with("x", tensor) }
    /// Describes a node of a graph.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    pub fn node(self, x: Value) -> Binding<Transpose, Node, [Option<Value>; 1], [Option<Target>; 1]> {
        Binding::new(self.into_node(), [Some(x)], [Some(Target::New)])
    }
}
impl Prepared<Transpose> {
    /// Gives a run its tensors.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its axis `i` is the axis `perm[i]` of `x`. (the type of `x`)
    pub fn tensors<'a>(&'a self, x: &'a Tensor, y: &'a Tensor) -> Binding<Transpose, &'a Op, [Option<&'a Tensor>; 1], [Option<&'a Tensor>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
    /// Gives a run borrowed memory.
    /// - `x`: Any shape. (f32, f16, bf16, f64, i8, u8, i32, i64, bool)
    /// - `y`: Its axis `i` is the axis `perm[i]` of `x`. (the type of `x`)
    pub fn slices<'a>(&'a self, x: Input<'a>, y: Output<'a>) -> Binding<Transpose, &'a Op, [Option<Input<'a>>; 1], [Option<Output<'a>>; 1]> {
        Binding::new(self, [Some(x)], [Some(y)])
    }
}
impl<On, I, O> Binding<Transpose, On, [Option<I>; 1], [Option<O>; 1]> {
    /// Its axis `i` is the axis `perm[i]` of `x`. (the type of `x`)
    pub fn y(mut self, entry: O) -> Self { self.outputs[0] = Some(entry); self }
}
