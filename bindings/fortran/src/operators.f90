! Written by bindings/generate from Keel's headers and schemas. Do not edit.

!> The operators. Shapes and dims are in Fortran's order here, and in C's in docs/operators.md.
module keel_operators_m
  use, intrinsic :: iso_fortran_env, only: real64
  use keel_device_m, only: keel_device
  use keel_event_m, only: keel_event
  use keel_group_m, only: keel_group
  use keel_queue_m, only: keel_queue
  use keel_tensor_m, only: keel_tensor
  use keel_invocation_m, only: invocation
  implicit none
  private
  public :: keel_activation, keel_all_gather, keel_all_reduce, keel_all_to_all, keel_as_strided, keel_barrier, &
      keel_broadcast, keel_concat, keel_cumsum, keel_dequantize, keel_dynamic_ntk, keel_elementwise, keel_fa_update, &
      keel_fill, keel_gather, keel_gating, keel_grouped_linear, keel_layer_norm, keel_linear, keel_linear_parallel, &
      keel_linear_sparse, keel_matmul, keel_moe_combine, keel_multinomial, keel_paged_attention, keel_quantize, &
      keel_razor_attention, keel_reduce, keel_reduce_scatter, keel_reduce_scatter_v, keel_relay_attention, &
      keel_reshape_and_cache, keel_rms_norm, keel_rope, keel_scatter, keel_self_attention, keel_slice, keel_softmax, &
      keel_split, keel_top_k, keel_topk_topp_sampling, keel_transpose

contains

  !> Applies a non-linearity, optionally gated.
  subroutine keel_activation(x, y, kind, up, beta, gated, dim, negative_slope, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    !> The function f. One of relu, sigmoid, tanh, log, silu, gelu, gelu_tanh, quick_gelu, leaky_relu, elu, softplus.
    character(*), intent(in) :: kind
    !> (...), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: up
    !> The slope inside `silu` and `softplus`, and the depth of `elu`. Not 0 for `softplus`.
    real(real64), intent(in), optional :: beta
    !> Takes the gate and its factor from the two halves of `x`.
    logical, intent(in), optional :: gated
    !> In place of `axis`, counted from 1. By default the first.
    integer, intent(in), optional :: dim
    !> The slope of `leaky_relu` below 0.
    real(real64), intent(in), optional :: negative_slope
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(up)
    call it%output(y)
    call it%text('kind', kind)
    call it%real('beta', beta)
    call it%flag('gated', gated)
    call it%dim('axis', dim)
    call it%real('negative_slope', negative_slope)
    call it%run('activation', queue, event, stat, errmsg)
  end subroutine

  !> Joins every rank's tensor along an axis, in rank order.
  subroutine keel_all_gather(x, y, group, dim, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%dim('axis', dim)
    call it%handle('group', group)
    call it%run('all_gather', queue, event, stat, errmsg)
  end subroutine

  !> Combines every rank's tensor, element by element.
  subroutine keel_all_reduce(x, y, group, op, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64
    type(keel_tensor), intent(in) :: x
    !> (...), as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. One
    !! of sum, prod, min, max.
    character(*), intent(in), optional :: op
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%text('op', op)
    call it%handle('group', group)
    call it%run('all_reduce', queue, event, stat, errmsg)
  end subroutine

  !> Cuts a tensor into one part for each rank, and joins the parts that come from each.
  subroutine keel_all_to_all(x, y, group, split_dim, concat_dim, send_counts, recv_counts, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> In place of `split_axis`, counted from 1. By default the last.
    integer, intent(in), optional :: split_dim
    !> In place of `concat_axis`, counted from 1. By default the last.
    integer, intent(in), optional :: concat_dim
    !> Each rank's part, as its size along `split_axis`. They add up to that axis.
    integer, intent(in), optional :: send_counts(:)
    !> The part from each rank, as its size along `concat_axis`. If empty, each is like this rank's own.
    integer, intent(in), optional :: recv_counts(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%dim('split_axis', split_dim)
    call it%dim('concat_axis', concat_dim)
    call it%integers('send_counts', send_counts)
    call it%integers('recv_counts', recv_counts)
    call it%handle('group', group)
    call it%run('all_to_all', queue, event, stat, errmsg)
  end subroutine

  !> Copies the elements that some sizes and strides pick.
  subroutine keel_as_strided(x, y, size, stride, offset, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    !> The shape of `y`.
    integer, intent(in) :: size(:)
    !> In elements, one for each axis of `y`.
    integer, intent(in) :: stride(:)
    !> The first element.
    integer, intent(in), optional :: offset
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%extents('size', size)
    call it%extents('stride', stride)
    call it%int('offset', offset)
    call it%run('as_strided', queue, event, stat, errmsg)
  end subroutine

  !> Ends once every rank has come to it.
  subroutine keel_barrier(group, device, queue, event, stat, errmsg)
    type(keel_group), intent(in) :: group
    !> Where it runs, if no tensor says.
    type(keel_device), intent(in) :: device
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%handle('group', group)
    call it%place(device)
    call it%run('barrier', queue, event, stat, errmsg)
  end subroutine

  !> Gives every rank the root's tensor.
  subroutine keel_broadcast(x, y, group, root, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> (...), as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> The rank that sends.
    integer, intent(in), optional :: root
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%int('root', root)
    call it%handle('group', group)
    call it%run('broadcast', queue, event, stat, errmsg)
  end subroutine

  !> Joins tensors along one axis.
  subroutine keel_concat(x, y, dim, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x(:)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), target, intent(inout) :: y
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%inputs(x)
    call it%output(y)
    call it%dim('axis', dim)
    call it%run('concat', queue, event, stat, errmsg)
  end subroutine

  !> Running sums along one axis.
  subroutine keel_cumsum(x, y, dim, exclusive, reverse, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 i32 i64
    type(keel_tensor), intent(in) :: x
    !> (...), as x
    type(keel_tensor), target, intent(inout) :: y
    !> In place of `axis`, counted from 1. By default the first.
    integer, intent(in), optional :: dim
    !> Leaves each element out of its own sum, so that the first is 0.
    logical, intent(in), optional :: exclusive
    !> Sums from the end.
    logical, intent(in), optional :: reverse
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%dim('axis', dim)
    call it%flag('exclusive', exclusive)
    call it%flag('reverse', reverse)
    call it%run('cumsum', queue, event, stat, errmsg)
  end subroutine

  !> Turns 8-bit or 4-bit codes into floats.
  subroutine keel_dequantize(q, scale, y, zero, bits, block, dtype, queue, event, stat, errmsg)
    !> (?, ...), i8 u8
    type(keel_tensor), intent(in) :: q
    !> f32 f16 bf16
    type(keel_tensor), intent(in) :: scale
    !> f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: y
    !> i8
    type(keel_tensor), intent(in), optional :: zero
    !> 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
    integer, intent(in), optional :: bits
    !> How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits.
    integer, intent(in), optional :: block
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(scale)
    call it%input(zero)
    call it%output(y)
    call it%int('bits', bits)
    call it%int('block', block)
    call it%dtype('dtype', dtype)
    call it%run('dequantize', queue, event, stat, errmsg)
  end subroutine

  !> Builds the tables of `rope` for packed sequences.
  subroutine keel_dynamic_ntk(positions, cos, sin, seq_lens, inv_freq, dim, base, factor, max_position, dtype, queue, &
      event, stat, errmsg)
    !> (T), i32 i64
    type(keel_tensor), intent(in) :: positions
    !> (F, T), f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: cos
    !> (F, T), f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: sin
    !> (B), i32 i64
    type(keel_tensor), intent(in), optional :: seq_lens
    !> (F, ?), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: inv_freq
    !> R, the channels that are rotated. Even; required without `inv_freq`.
    integer, intent(in), optional :: dim
    !> Often called theta.
    real(real64), intent(in), optional :: base
    !> How much the base grows past `max_position`.
    real(real64), intent(in), optional :: factor
    !> The trained length. 0 turns the scaling off.
    integer, intent(in), optional :: max_position
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(positions)
    call it%input(seq_lens)
    call it%input(inv_freq)
    call it%output(cos)
    call it%output(sin)
    call it%int('dim', dim)
    call it%real('base', base)
    call it%real('factor', factor)
    call it%int('max_position', max_position)
    call it%dtype('dtype', dtype)
    call it%run('dynamic_ntk', queue, event, stat, errmsg)
  end subroutine

  !> Applies one function to each element, with NumPy's broadcasting.
  subroutine keel_elementwise(a, y, op, b, c, scalar, dtype, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: a
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), target, intent(inout) :: y
    !> The function. One of cast, neg, abs, exp, log, sqrt, rsqrt, sin, cos, tanh, add, sub, mul, div, min, max, pow,
    !! equal, less, greater, and, or, not, where.
    character(*), intent(in) :: op
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in), optional :: b
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in), optional :: c
    !> Stands in for `b`. With integers it must be a whole number.
    real(real64), intent(in), optional :: scalar
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16, KEEL_F64, KEEL_I8, KEEL_U8, KEEL_I32, KEEL_I64, KEEL_BOOL.
    integer, intent(in), optional :: dtype
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(a)
    call it%input(b)
    call it%input(c)
    call it%output(y)
    call it%text('op', op)
    call it%real('scalar', scalar)
    call it%dtype('dtype', dtype)
    call it%run('elementwise', queue, event, stat, errmsg)
  end subroutine

  !> Merges the results of attention over disjoint sets of keys.
  subroutine keel_fa_update(parts, lse, y, lse_out, queue, event, stat, errmsg)
    !> (D, ..., P), f32 f16 bf16
    type(keel_tensor), intent(in) :: parts
    !> (..., P), f32
    type(keel_tensor), intent(in) :: lse
    !> (D, ...), as parts
    type(keel_tensor), target, intent(inout) :: y
    !> (...), f32
    type(keel_tensor), target, intent(inout), optional :: lse_out
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(parts)
    call it%input(lse)
    call it%output(y)
    call it%output(lse_out)
    call it%run('fa_update', queue, event, stat, errmsg)
  end subroutine

  !> Sets elements to one value.
  subroutine keel_fill(y, x, mask, value, shape, dtype, device, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), target, intent(inout) :: y
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in), optional :: x
    !> bool
    type(keel_tensor), intent(in), optional :: mask
    !> May be infinite or NaN.
    real(real64), intent(in), optional :: value
    !> The result's shape when there is no `x`.
    integer, intent(in), optional :: shape(:)
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16, KEEL_F64, KEEL_I8, KEEL_U8, KEEL_I32, KEEL_I64, KEEL_BOOL.
    integer, intent(in), optional :: dtype
    !> Where it runs, if no tensor says.
    type(keel_device), intent(in), optional :: device
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(mask)
    call it%output(y)
    call it%real('value', value)
    call it%extents('shape', shape)
    call it%dtype('dtype', dtype)
    call it%place(device)
    call it%run('fill', queue, event, stat, errmsg)
  end subroutine

  !> Picks slices along one axis, as an embedding lookup does.
  subroutine keel_gather(x, index, y, dim, batch_dims, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> i32 i64
    type(keel_tensor), intent(in) :: index
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    !> Leading axes that have their own indices; at most `axis`.
    integer, intent(in), optional :: batch_dims
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(index)
    call it%output(y)
    call it%dim('axis', dim)
    call it%int('batch_dims', batch_dims)
    call it%run('gather', queue, event, stat, errmsg)
  end subroutine

  !> Groups tokens by the experts that they chose.
  subroutine keel_gating(expert_ids, token_index, offsets, source_index, num_experts, inverse, local_experts, queue, &
      event, stat, errmsg)
    !> (K, T), i32 i64
    type(keel_tensor), intent(in) :: expert_ids
    !> (?), i32
    type(keel_tensor), target, intent(inout) :: token_index
    !> (?), i32
    type(keel_tensor), target, intent(inout) :: offsets
    !> (?), i32
    type(keel_tensor), target, intent(inout) :: source_index
    !> How many there are. It is E if all are local.
    integer, intent(in) :: num_experts
    !> (K, T), i32
    type(keel_tensor), target, intent(inout), optional :: inverse
    !> The E experts that are kept, ascending; all if empty.
    integer, intent(in), optional :: local_experts(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(expert_ids)
    call it%output(token_index)
    call it%output(offsets)
    call it%output(source_index)
    call it%output(inverse)
    call it%int('num_experts', num_experts)
    call it%integers('local_experts', local_experts)
    call it%run('gating', queue, event, stat, errmsg)
  end subroutine

  !> Multiplies each expert's rows by its own weight matrix.
  subroutine keel_grouped_linear(x, weight, offsets, y, bias, weight_scale, weight_zero, x_scale, dtype, bits, &
      compute, queue, event, stat, errmsg)
    !> (K, T), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: x
    !> (?, N, E), f32 f16 bf16 i8 u8
    type(keel_tensor), intent(in) :: weight
    !> (?), i32 i64
    type(keel_tensor), intent(in) :: offsets
    !> (N, T), f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: y
    !> (N, E), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> (G, N, E), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: weight_scale
    !> (G, N, E), i8
    type(keel_tensor), intent(in), optional :: weight_zero
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: x_scale
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    !> 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
    integer, intent(in), optional :: bits
    !> Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in
    !! blocks of 32, if that divides the group or there is one group. Infinity then gives NaN. One of bf16, i8.
    character(*), intent(in), optional :: compute
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(weight)
    call it%input(offsets)
    call it%input(bias)
    call it%input(weight_scale)
    call it%input(weight_zero)
    call it%input(x_scale)
    call it%output(y)
    call it%dtype('dtype', dtype)
    call it%int('bits', bits)
    call it%text('compute', compute)
    call it%run('grouped_linear', queue, event, stat, errmsg)
  end subroutine

  !> Normalises to zero mean and unit variance.
  subroutine keel_layer_norm(x, y, weight, bias, residual, out_scale, out_zero, sum, scale, dim, epsilon, &
      residual_scale, quant, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> (...), f32 f16 bf16 i8
    type(keel_tensor), target, intent(inout) :: y
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: weight
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> (...), as x
    type(keel_tensor), intent(in), optional :: residual
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: out_scale
    !> i8
    type(keel_tensor), intent(in), optional :: out_zero
    !> (...), as x
    type(keel_tensor), target, intent(inout), optional :: sum
    !> f32
    type(keel_tensor), target, intent(inout), optional :: scale
    !> In place of `axis`, counted from 1. By default the first.
    integer, intent(in), optional :: dim
    !> Keeps a constant row finite.
    real(real64), intent(in), optional :: epsilon
    !> Multiplies `residual`.
    real(real64), intent(in), optional :: residual_scale
    !> Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives `round(y/scale)` with
    !! `scale = max|row|/127`, or 1 for a row of zeros. One of none, static, dynamic.
    character(*), intent(in), optional :: quant
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(weight)
    call it%input(bias)
    call it%input(residual)
    call it%input(out_scale)
    call it%input(out_zero)
    call it%output(y)
    call it%output(sum)
    call it%output(scale)
    call it%dim('axis', dim)
    call it%real('epsilon', epsilon)
    call it%real('residual_scale', residual_scale)
    call it%text('quant', quant)
    call it%run('layer_norm', queue, event, stat, errmsg)
  end subroutine

  !> Multiplies by a weight matrix.
  subroutine keel_linear(x, weight, y, bias, residual, weight_scale, weight_zero, x_scale, dtype, bits, compute, &
      queue, event, stat, errmsg)
    !> (K, ...), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: x
    !> (?, N), f32 f16 bf16 i8 u8
    type(keel_tensor), intent(in) :: weight
    !> (N, ...), f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: y
    !> (N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> (N, ...), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: residual
    !> (G, N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: weight_scale
    !> (G, N), i8
    type(keel_tensor), intent(in), optional :: weight_zero
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: x_scale
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    !> 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
    integer, intent(in), optional :: bits
    !> Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in
    !! blocks of 32, if that divides the group or there is one group. Infinity then gives NaN. One of bf16, i8.
    character(*), intent(in), optional :: compute
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(weight)
    call it%input(bias)
    call it%input(residual)
    call it%input(weight_scale)
    call it%input(weight_zero)
    call it%input(x_scale)
    call it%output(y)
    call it%dtype('dtype', dtype)
    call it%int('bits', bits)
    call it%text('compute', compute)
    call it%run('linear', queue, event, stat, errmsg)
  end subroutine

  !> `linear` across a group's ranks, which communicate while they multiply.
  subroutine keel_linear_parallel(x, weight, y, group, bias, residual, weight_scale, weight_zero, x_scale, gathered, &
      dtype, bits, compute, mode, queue, event, stat, errmsg)
    !> (K, ...), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: x
    !> (?, N), f32 f16 bf16 i8 u8
    type(keel_tensor), intent(in) :: weight
    !> f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> (N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: residual
    !> (G, N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: weight_scale
    !> (G, N), i8
    type(keel_tensor), intent(in), optional :: weight_zero
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: x_scale
    !> as x
    type(keel_tensor), target, intent(inout), optional :: gathered
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    !> 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
    integer, intent(in), optional :: bits
    !> Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8 bits in
    !! blocks of 32, if that divides the group or there is one group. Infinity then gives NaN. One of bf16, i8.
    character(*), intent(in), optional :: compute
    !> Which collective goes with the product. One of all_reduce, reduce_scatter, all_gather.
    character(*), intent(in), optional :: mode
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(weight)
    call it%input(bias)
    call it%input(residual)
    call it%input(weight_scale)
    call it%input(weight_zero)
    call it%input(x_scale)
    call it%output(y)
    call it%output(gathered)
    call it%dtype('dtype', dtype)
    call it%int('bits', bits)
    call it%text('compute', compute)
    call it%text('mode', mode)
    call it%handle('group', group)
    call it%run('linear_parallel', queue, event, stat, errmsg)
  end subroutine

  !> Multiplies by a block-sparse weight matrix.
  subroutine keel_linear_sparse(x, values, block_cols, row_offsets, y, bias, weight_scale, x_scale, dtype, queue, &
      event, stat, errmsg)
    !> (K, ...), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: x
    !> (bk, bn, Z), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: values
    !> (Z), i32 i64
    type(keel_tensor), intent(in) :: block_cols
    !> (?), i32 i64
    type(keel_tensor), intent(in) :: row_offsets
    !> (N, ...), f32 f16 bf16
    type(keel_tensor), target, intent(inout) :: y
    !> (N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> (N), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: weight_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: x_scale
    !> One of KEEL_F32, KEEL_F16, KEEL_BF16.
    integer, intent(in), optional :: dtype
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(values)
    call it%input(block_cols)
    call it%input(row_offsets)
    call it%input(bias)
    call it%input(weight_scale)
    call it%input(x_scale)
    call it%output(y)
    call it%dtype('dtype', dtype)
    call it%run('linear_sparse', queue, event, stat, errmsg)
  end subroutine

  !> Multiplies matrices.
  subroutine keel_matmul(a, b, y, queue, event, stat, errmsg)
    !> (K, M, ...), f32 f16 bf16
    type(keel_tensor), intent(in) :: a
    !> f32 f16 bf16
    type(keel_tensor), intent(in) :: b
    !> as a
    type(keel_tensor), target, intent(inout) :: y
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(a)
    call it%input(b)
    call it%output(y)
    call it%run('matmul', queue, event, stat, errmsg)
  end subroutine

  !> Sums each token's results from its experts, by weight.
  subroutine keel_moe_combine(x, inverse, weights, y, queue, event, stat, errmsg)
    !> (N, ?), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> (K, T), i32 i64
    type(keel_tensor), intent(in) :: inverse
    !> (K, T), f32 f16 bf16
    type(keel_tensor), intent(in) :: weights
    !> (N, T), as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(inverse)
    call it%input(weights)
    call it%output(y)
    call it%run('moe_combine', queue, event, stat, errmsg)
  end subroutine

  !> Draws indices from each row, in proportion to their weights.
  subroutine keel_multinomial(probs, index, uniform, rng, num_samples, replacement, seed, queue, event, stat, errmsg)
    !> (V, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: probs
    !> (n, B), i32
    type(keel_tensor), target, intent(inout) :: index
    !> (n, B), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: uniform
    !> (2, B), i64
    type(keel_tensor), intent(in), optional :: rng
    !> n.
    integer, intent(in), optional :: num_samples
    !> Lets an index be drawn again.
    logical, intent(in), optional :: replacement
    !> The key when there is no `rng`.
    integer, intent(in), optional :: seed
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(probs)
    call it%input(uniform)
    call it%input(rng)
    call it%output(index)
    call it%int('num_samples', num_samples)
    call it%flag('replacement', replacement)
    call it%int('seed', seed)
    call it%run('multinomial', queue, event, stat, errmsg)
  end subroutine

  !> Attends over keys and values that lie in blocks of a cache.
  subroutine keel_paged_attention(q, k_cache, v_cache, block_table, kv_lens, y, q_lens, mask, alibi_slopes, q_scale, &
      k_scale, v_scale, k_zero, v_zero, lse, causal, scale, window, softcap, clamp_min, clamp_max, alibi, compute, &
      queue, event, stat, errmsg)
    !> (D, Hq, T), f32 f16 bf16
    type(keel_tensor), intent(in) :: q
    !> (D, Hkv, BS, NB), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: k_cache
    !> (Dv, Hkv, BS, NB), f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: v_cache
    !> (M, B), i32 i64
    type(keel_tensor), intent(in) :: block_table
    !> (B), i32 i64
    type(keel_tensor), intent(in) :: kv_lens
    !> (Dv, Hq, T), as q
    type(keel_tensor), target, intent(inout) :: y
    !> (B), i32 i64
    type(keel_tensor), intent(in), optional :: q_lens
    !> f32 f16 bf16 bool
    type(keel_tensor), intent(in), optional :: mask
    !> (Hq), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: alibi_slopes
    !> (T), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: q_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: k_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: v_scale
    !> i8
    type(keel_tensor), intent(in), optional :: k_zero
    !> i8
    type(keel_tensor), intent(in), optional :: v_zero
    !> (Hq, T), f32
    type(keel_tensor), target, intent(inout), optional :: lse
    !> Hides later keys.
    logical, intent(in), optional :: causal
    !> 0 means 1/√D.
    real(real64), intent(in), optional :: scale
    !> How many keys back a query sees, its own included. 0 means all.
    integer, intent(in), optional :: window
    !> Bounds the scores smoothly. 0 turns it off.
    real(real64), intent(in), optional :: softcap
    !> The least score.
    real(real64), intent(in), optional :: clamp_min
    !> The greatest score.
    real(real64), intent(in), optional :: clamp_max
    !> With `sqrt`, the penalty uses the distance's square root. One of linear, sqrt.
    character(*), intent(in), optional :: alibi
    !> Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums stay f32.
    !! The host does not round. One of bf16.
    character(*), intent(in), optional :: compute
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(k_cache)
    call it%input(v_cache)
    call it%input(block_table)
    call it%input(kv_lens)
    call it%input(q_lens)
    call it%input(mask)
    call it%input(alibi_slopes)
    call it%input(q_scale)
    call it%input(k_scale)
    call it%input(v_scale)
    call it%input(k_zero)
    call it%input(v_zero)
    call it%output(y)
    call it%output(lse)
    call it%flag('causal', causal)
    call it%real('scale', scale)
    call it%int('window', window)
    call it%real('softcap', softcap)
    call it%real('clamp_min', clamp_min)
    call it%real('clamp_max', clamp_max)
    call it%text('alibi', alibi)
    call it%text('compute', compute)
    call it%run('paged_attention', queue, event, stat, errmsg)
  end subroutine

  !> Turns floats into 8-bit or 4-bit codes.
  subroutine keel_quantize(x, q, scale, zero, scale_out, zero_out, bits, block, symmetric, scale_dtype, method, queue, &
      event, stat, errmsg)
    !> (K, ...), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> i8 u8
    type(keel_tensor), target, intent(inout) :: q
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: scale
    !> i8
    type(keel_tensor), intent(in), optional :: zero
    !> f32 f16 bf16
    type(keel_tensor), target, intent(inout), optional :: scale_out
    !> i8
    type(keel_tensor), target, intent(inout), optional :: zero_out
    !> 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
    integer, intent(in), optional :: bits
    !> How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits.
    integer, intent(in), optional :: block
    !> Makes `zero_out` 0.
    logical, intent(in), optional :: symmetric
    !> One of KEEL_F32, KEEL_F16.
    integer, intent(in), optional :: scale_dtype
    !> "search" tries many symmetric scales of either sign, over all the codes, and keeps the one with the least squared
    !! error. It is for weights, in blocks of up to 16,384. One of range, search.
    character(*), intent(in), optional :: method
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(scale)
    call it%input(zero)
    call it%output(q)
    call it%output(scale_out)
    call it%output(zero_out)
    call it%int('bits', bits)
    call it%int('block', block)
    call it%flag('symmetric', symmetric)
    call it%dtype('scale_dtype', scale_dtype)
    call it%text('method', method)
    call it%run('quantize', queue, event, stat, errmsg)
  end subroutine

  !> Attends sparsely over images or frames that text follows.
  subroutine keel_razor_attention(q, k, v, y, tile_len, q_tiles, kv_tiles, lse, pre_tokens, next_tokens, block, scale, &
      queue, event, stat, errmsg)
    !> (D, Hq, Sq, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: q
    !> (D, Hkv, Sk, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: k
    !> (Dv, Hkv, Sk, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: v
    !> (Dv, Hq, Sq, B), as q
    type(keel_tensor), target, intent(inout) :: y
    !> Tokens in a tile.
    integer, intent(in) :: tile_len
    !> Tiles of queries.
    integer, intent(in) :: q_tiles
    !> Tiles of keys.
    integer, intent(in) :: kv_tiles
    !> (Hq, Sq, B), f32
    type(keel_tensor), target, intent(inout), optional :: lse
    !> How far back a query sees, with its own block. A multiple of `block`.
    integer, intent(in), optional :: pre_tokens
    !> How far on it sees, likewise.
    integer, intent(in), optional :: next_tokens
    !> Tokens in a block.
    integer, intent(in), optional :: block
    !> 0 means 1/√D.
    real(real64), intent(in), optional :: scale
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(k)
    call it%input(v)
    call it%output(y)
    call it%output(lse)
    call it%int('tile_len', tile_len)
    call it%int('q_tiles', q_tiles)
    call it%int('kv_tiles', kv_tiles)
    call it%int('pre_tokens', pre_tokens)
    call it%int('next_tokens', next_tokens)
    call it%int('block', block)
    call it%real('scale', scale)
    call it%run('razor_attention', queue, event, stat, errmsg)
  end subroutine

  !> Sums, means, extremes or their positions, over some axes.
  subroutine keel_reduce(x, y, op, dims, keep_dims, queue, event, stat, errmsg)
    !> f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> f32 f16 bf16 i32
    type(keel_tensor), target, intent(inout) :: y
    !> What is computed. One of sum, mean, max, min, argmax, argmin.
    character(*), intent(in) :: op
    !> In place of `axes`, counted from 1.
    integer, intent(in), optional :: dims(:)
    !> Keeps the reduced axes, with size 1.
    logical, intent(in), optional :: keep_dims
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%text('op', op)
    call it%dims('axes', dims)
    call it%flag('keep_dims', keep_dims)
    call it%run('reduce', queue, event, stat, errmsg)
  end subroutine

  !> Gives each rank its equal part of what `all_reduce` would give.
  subroutine keel_reduce_scatter(x, y, group, op, dim, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16 f64 i8 u8 i32 i64
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    type(keel_group), intent(in) :: group
    !> Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. One
    !! of sum, prod, min, max.
    character(*), intent(in), optional :: op
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%text('op', op)
    call it%dim('axis', dim)
    call it%handle('group', group)
    call it%run('reduce_scatter', queue, event, stat, errmsg)
  end subroutine

  !> Gives each rank some rows of what `all_reduce` would give.
  subroutine keel_reduce_scatter_v(x, y, counts, group, offsets, op, queue, event, stat, errmsg)
    !> (..., ?), f32 f16 bf16 f64 i8 u8 i32 i64
    type(keel_tensor), intent(in) :: x
    !> (..., ?), as x
    type(keel_tensor), target, intent(inout) :: y
    !> How many rows each rank gets.
    integer, intent(in) :: counts(:)
    type(keel_group), intent(in) :: group
    !> Each rank's first row. If empty, the parts lie end to end.
    integer, intent(in), optional :: offsets(:)
    !> Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN. One
    !! of sum, prod, min, max.
    character(*), intent(in), optional :: op
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%integers('counts', counts)
    call it%integers('offsets', offsets)
    call it%text('op', op)
    call it%handle('group', group)
    call it%run('reduce_scatter_v', queue, event, stat, errmsg)
  end subroutine

  !> Decodes sequences that share prefixes, and reads each prefix once for all who share it.
  subroutine keel_relay_attention(q, k, v, shared_k, shared_v, kv_lens, group, shared_lens, y, lse, scale, queue, &
      event, stat, errmsg)
    !> (D, Hq, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: q
    !> (D, Hkv, S, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: k
    !> (Dv, Hkv, S, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: v
    !> (D, Hkv, Sp, G), f32 f16 bf16
    type(keel_tensor), intent(in) :: shared_k
    !> (Dv, Hkv, Sp, G), f32 f16 bf16
    type(keel_tensor), intent(in) :: shared_v
    !> (B), i32 i64
    type(keel_tensor), intent(in) :: kv_lens
    !> (B), i32 i64
    type(keel_tensor), intent(in) :: group
    !> (G), i32 i64
    type(keel_tensor), intent(in) :: shared_lens
    !> (Dv, Hq, B), as q
    type(keel_tensor), target, intent(inout) :: y
    !> (Hq, B), f32
    type(keel_tensor), target, intent(inout), optional :: lse
    !> 0 means 1/√D.
    real(real64), intent(in), optional :: scale
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(k)
    call it%input(v)
    call it%input(shared_k)
    call it%input(shared_v)
    call it%input(kv_lens)
    call it%input(group)
    call it%input(shared_lens)
    call it%output(y)
    call it%output(lse)
    call it%real('scale', scale)
    call it%run('relay_attention', queue, event, stat, errmsg)
  end subroutine

  !> Writes new keys and values into their slots of a paged cache.
  subroutine keel_reshape_and_cache(k, slots, k_cache, v, k_scale, v_scale, k_zero, v_zero, v_cache, queue, event, &
      stat, errmsg)
    !> (D, Hkv, T), f32 f16 bf16
    type(keel_tensor), intent(in) :: k
    !> (T), i32 i64
    type(keel_tensor), intent(in) :: slots
    !> (D, Hkv, BS, NB), f32 f16 bf16 i8
    type(keel_tensor), target, intent(inout) :: k_cache
    !> (Dv, Hkv, T), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: v
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: k_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: v_scale
    !> i8
    type(keel_tensor), intent(in), optional :: k_zero
    !> i8
    type(keel_tensor), intent(in), optional :: v_zero
    !> (Dv, Hkv, BS, NB), f32 f16 bf16 i8
    type(keel_tensor), target, intent(inout), optional :: v_cache
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(k)
    call it%input(v)
    call it%input(slots)
    call it%input(k_scale)
    call it%input(v_scale)
    call it%input(k_zero)
    call it%input(v_zero)
    call it%output(k_cache)
    call it%output(v_cache)
    call it%run('reshape_and_cache', queue, event, stat, errmsg)
  end subroutine

  !> Normalises to a root mean square of one.
  subroutine keel_rms_norm(x, weight, y, bias, residual, out_scale, out_zero, sum, scale, epsilon, weight_offset, &
      quant, queue, event, stat, errmsg)
    !> (D, ...), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> (D), f32 f16 bf16
    type(keel_tensor), intent(in) :: weight
    !> (D, ...), f32 f16 bf16 i8
    type(keel_tensor), target, intent(inout) :: y
    !> (D), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: bias
    !> (D, ...), as x
    type(keel_tensor), intent(in), optional :: residual
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: out_scale
    !> i8
    type(keel_tensor), intent(in), optional :: out_zero
    !> (D, ...), as x
    type(keel_tensor), target, intent(inout), optional :: sum
    !> f32
    type(keel_tensor), target, intent(inout), optional :: scale
    !> Keeps a row of zeros finite.
    real(real64), intent(in), optional :: epsilon
    !> Added to `weight`. Gemma has 1.
    real(real64), intent(in), optional :: weight_offset
    !> Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives `round(y/scale)` with
    !! `scale = max|row|/127`, or 1 for a row of zeros. One of none, static, dynamic.
    character(*), intent(in), optional :: quant
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(weight)
    call it%input(bias)
    call it%input(residual)
    call it%input(out_scale)
    call it%input(out_zero)
    call it%output(y)
    call it%output(sum)
    call it%output(scale)
    call it%real('epsilon', epsilon)
    call it%real('weight_offset', weight_offset)
    call it%text('quant', quant)
    call it%run('rms_norm', queue, event, stat, errmsg)
  end subroutine

  !> Rotates pairs of channels by an angle that depends on the position.
  subroutine keel_rope(q, cos, sin, q_out, k, positions, k_out, mode, sections, queue, event, stat, errmsg)
    !> (D, Hq, ...), f32 f16 bf16
    type(keel_tensor), intent(in) :: q
    !> (F, P), f32 f16 bf16
    type(keel_tensor), intent(in) :: cos
    !> (F, P), f32 f16 bf16
    type(keel_tensor), intent(in) :: sin
    !> (D, Hq, ...), as q
    type(keel_tensor), target, intent(inout) :: q_out
    !> (D, Hkv, ...), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: k
    !> (...), i32 i64
    type(keel_tensor), intent(in), optional :: positions
    !> (D, Hkv, ...), as k
    type(keel_tensor), target, intent(inout), optional :: k_out
    !> Which channels form a pair. One of half, interleaved.
    character(*), intent(in), optional :: mode
    !> Applies `half` inside each of this many equal parts of R.
    integer, intent(in), optional :: sections
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(cos)
    call it%input(sin)
    call it%input(k)
    call it%input(positions)
    call it%output(q_out)
    call it%output(k_out)
    call it%text('mode', mode)
    call it%int('sections', sections)
    call it%run('rope', queue, event, stat, errmsg)
  end subroutine

  !> Writes or adds slices at indices along one axis, in place: the inverse of `gather`.
  subroutine keel_scatter(index, updates, x, dim, op, queue, event, stat, errmsg)
    !> i32 i64
    type(keel_tensor), intent(in) :: index
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: updates
    !> as updates
    type(keel_tensor), target, intent(inout) :: x
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    !> What an update does to its slice. One of set, add.
    character(*), intent(in), optional :: op
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(index)
    call it%input(updates)
    call it%output(x)
    call it%dim('axis', dim)
    call it%text('op', op)
    call it%run('scatter', queue, event, stat, errmsg)
  end subroutine

  !> Attends over dense keys and values.
  subroutine keel_self_attention(q, k, v, y, q_lens, kv_lens, mask, alibi_slopes, q_scale, k_scale, v_scale, k_zero, &
      v_zero, lse, causal, scale, window, softcap, clamp_min, clamp_max, alibi, compute, queue, event, stat, errmsg)
    !> (D, Hq, ...), f32 f16 bf16
    type(keel_tensor), intent(in) :: q
    !> f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: k
    !> f32 f16 bf16 i8
    type(keel_tensor), intent(in) :: v
    !> (Dv, Hq, ...), as q
    type(keel_tensor), target, intent(inout) :: y
    !> (B), i32 i64
    type(keel_tensor), intent(in), optional :: q_lens
    !> (B), i32 i64
    type(keel_tensor), intent(in), optional :: kv_lens
    !> f32 f16 bf16 bool
    type(keel_tensor), intent(in), optional :: mask
    !> (Hq), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: alibi_slopes
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: q_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: k_scale
    !> f32 f16 bf16
    type(keel_tensor), intent(in), optional :: v_scale
    !> i8
    type(keel_tensor), intent(in), optional :: k_zero
    !> i8
    type(keel_tensor), intent(in), optional :: v_zero
    !> (Hq, ...), f32
    type(keel_tensor), target, intent(inout), optional :: lse
    !> Hides later keys.
    logical, intent(in), optional :: causal
    !> 0 means 1/√D.
    real(real64), intent(in), optional :: scale
    !> How many keys back a query sees, its own included. 0 means all.
    integer, intent(in), optional :: window
    !> Bounds the scores smoothly. 0 turns it off.
    real(real64), intent(in), optional :: softcap
    !> The least score.
    real(real64), intent(in), optional :: clamp_min
    !> The greatest score.
    real(real64), intent(in), optional :: clamp_max
    !> With `sqrt`, the penalty uses the distance's square root. One of linear, sqrt.
    character(*), intent(in), optional :: alibi
    !> Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums stay f32.
    !! The host does not round. One of bf16.
    character(*), intent(in), optional :: compute
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(q)
    call it%input(k)
    call it%input(v)
    call it%input(q_lens)
    call it%input(kv_lens)
    call it%input(mask)
    call it%input(alibi_slopes)
    call it%input(q_scale)
    call it%input(k_scale)
    call it%input(v_scale)
    call it%input(k_zero)
    call it%input(v_zero)
    call it%output(y)
    call it%output(lse)
    call it%flag('causal', causal)
    call it%real('scale', scale)
    call it%int('window', window)
    call it%real('softcap', softcap)
    call it%real('clamp_min', clamp_min)
    call it%real('clamp_max', clamp_max)
    call it%text('alibi', alibi)
    call it%text('compute', compute)
    call it%run('self_attention', queue, event, stat, errmsg)
  end subroutine

  !> Copies ranges of some axes.
  subroutine keel_slice(x, y, starts, ends, dims, steps, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    !> The first index of each range.
    integer, intent(in) :: starts(:)
    !> The index that each range stops before.
    integer, intent(in) :: ends(:)
    !> In place of `axes`, counted from 1.
    integer, intent(in) :: dims(:)
    !> None may be 0; all 1 if empty.
    integer, intent(in), optional :: steps(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%integers('starts', starts)
    call it%integers('ends', ends)
    call it%dims('axes', dims)
    call it%integers('steps', steps)
    call it%run('slice', queue, event, stat, errmsg)
  end subroutine

  !> Turns scores into probabilities.
  subroutine keel_softmax(x, y, dim, log, queue, event, stat, errmsg)
    !> (...), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> (...), as x
    type(keel_tensor), target, intent(inout) :: y
    !> In place of `axis`, counted from 1. By default the first.
    integer, intent(in), optional :: dim
    !> Gives the logarithm.
    logical, intent(in), optional :: log
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%dim('axis', dim)
    call it%flag('log', log)
    call it%run('softmax', queue, event, stat, errmsg)
  end subroutine

  !> Cuts a tensor into parts along one axis.
  subroutine keel_split(x, y, dim, sizes, parts, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y(:)
    !> In place of `axis`, counted from 1. By default the last.
    integer, intent(in), optional :: dim
    !> The parts' sizes on the axis, which sum to that of `x`. Some may be 0.
    integer, intent(in), optional :: sizes(:)
    !> Counts only if `sizes` is empty. It must divide the axis.
    integer, intent(in), optional :: parts
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%outputs(y)
    call it%dim('axis', dim)
    call it%integers('sizes', sizes)
    call it%int('parts', parts)
    call it%run('split', queue, event, stat, errmsg)
  end subroutine

  !> The largest or smallest elements along one axis, in order.
  subroutine keel_top_k(x, values, index, k, dim, largest, queue, event, stat, errmsg)
    !> f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: values
    !> i32
    type(keel_tensor), target, intent(inout) :: index
    !> How many; at most the size of the axis.
    integer, intent(in) :: k
    !> In place of `axis`, counted from 1. By default the first.
    integer, intent(in), optional :: dim
    !> Otherwise the smallest come first.
    logical, intent(in), optional :: largest
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(values)
    call it%output(index)
    call it%int('k', k)
    call it%dim('axis', dim)
    call it%flag('largest', largest)
    call it%run('top_k', queue, event, stat, errmsg)
  end subroutine

  !> Draws one token per row, from its most likely ones.
  subroutine keel_topk_topp_sampling(x, index, row_top_k, row_top_p, row_temperature, uniform, rng, prob, top_index, &
      top_logprobs, input, temperature, top_k, top_p, num_logprobs, seed, queue, event, stat, errmsg)
    !> (V, B), f32 f16 bf16
    type(keel_tensor), intent(in) :: x
    !> (B), i32
    type(keel_tensor), target, intent(inout) :: index
    !> (B), i32 i64
    type(keel_tensor), intent(in), optional :: row_top_k
    !> (B), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: row_top_p
    !> (B), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: row_temperature
    !> (1, B), f32 f16 bf16
    type(keel_tensor), intent(in), optional :: uniform
    !> (2, B), i64
    type(keel_tensor), intent(in), optional :: rng
    !> (B), f32
    type(keel_tensor), target, intent(inout), optional :: prob
    !> (m, B), i32
    type(keel_tensor), target, intent(inout), optional :: top_index
    !> (m, B), f32
    type(keel_tensor), target, intent(inout), optional :: top_logprobs
    !> What `x` holds. Weights need not sum to 1. One of probs, logits.
    character(*), intent(in), optional :: input
    !> Divides logits. It has no effect on `probs`.
    real(real64), intent(in), optional :: temperature
    !> 0 or less keeps all.
    integer, intent(in), optional :: top_k
    !> At least one token is always kept.
    real(real64), intent(in), optional :: top_p
    !> m.
    integer, intent(in), optional :: num_logprobs
    !> The key when there is no `rng`.
    integer, intent(in), optional :: seed
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%input(row_top_k)
    call it%input(row_top_p)
    call it%input(row_temperature)
    call it%input(uniform)
    call it%input(rng)
    call it%output(index)
    call it%output(prob)
    call it%output(top_index)
    call it%output(top_logprobs)
    call it%text('input', input)
    call it%real('temperature', temperature)
    call it%int('top_k', top_k)
    call it%real('top_p', top_p)
    call it%int('num_logprobs', num_logprobs)
    call it%int('seed', seed)
    call it%run('topk_topp_sampling', queue, event, stat, errmsg)
  end subroutine

  !> Copies a tensor with its axes in another order.
  subroutine keel_transpose(x, y, order, queue, event, stat, errmsg)
    !> f32 f16 bf16 f64 i8 u8 i32 i64 bool
    type(keel_tensor), intent(in) :: x
    !> as x
    type(keel_tensor), target, intent(inout) :: y
    !> In place of `perm`, counted from 1.
    integer, intent(in), optional :: order(:)
    type(keel_queue), intent(in), optional :: queue
    type(keel_event), intent(inout), optional :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(invocation) :: it

    call it%input(x)
    call it%output(y)
    call it%order('perm', order)
    call it%run('transpose', queue, event, stat, errmsg)
  end subroutine
end module
