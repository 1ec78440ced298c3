// quantize and dequantize, and the codes that other operators take and give.

Tensor clamped(const Tensor& x, double least, double greatest) { return minimum(maximum(x, least), greatest); }

// [..., K] as [rows, K/block, block]. A block of 0 is the row.
Tensor in_blocks(const Tensor& x, int64_t block) {
  const int64_t rows = x.count(0, x.rank() - 1);
  return block ? x.reshape({rows, x.size(-1) / block, block}) : x.reshape({rows, 1, x.size(-1)});
}

// Scales or zeros in f32, ready to broadcast against in_blocks() of a tensor of `shape`.
Tensor per_block(const Tensor& given, Shape shape, int64_t block) {
  if (!given) return {};
  if (block) shape.back() /= block;
  return in_blocks(wide(given).broadcast(shape), block ? 1 : 0);
}

// As f32.
Tensor codes_of(const Tensor& x, const Tensor& scale, const Tensor& zero, int bits = 8) {
  const double limit = 1 << (bits - 1);
  const Tensor steps = apply(Call::Round, without_nan(wide(x) / wide(scale), 0.0));
  return clamped(zero ? steps + wide(zero) : steps, -limit, limit - 1);
}

Tensor values_of(const Tensor& codes, const Tensor& scale, const Tensor& zero) {
  return (zero ? wide(codes) - wide(zero) : wide(codes)) * wide(scale);
}

// Arithmetic in f32 is exact here, and aclnn has no shifts.
Tensor packed(const Tensor& codes) {
  const Tensor nibbles = where(codes < 0, codes + 16, codes).reshape({codes.count() / 2, 2});
  return nibbles.pick(1, 0) + nibbles.pick(1, 1) * 16;
}

Tensor unpacked(const Tensor& q) {
  if (q.dtype() != KEEL_U8) return q;
  const Tensor bytes = wide(q);
  const Tensor nibbles = q.recipe().temporary(KEEL_F32, {q.count(), 2});
  const Tensor high = apply(Call::Floor, bytes * (1.0 / 16));
  q.recipe().store(nibbles.pick(1, 0), bytes - high * 16);
  q.recipe().store(nibbles.pick(1, 1), high);
  return where(nibbles > 7, nibbles - 16, nibbles).reshape(with_size(q, -1, 2 * q.size(-1)));
}

Tensor dequantized(const Tensor& q, const Tensor& scale, const Tensor& zero, int64_t block) {
  const Tensor codes = unpacked(q);
  const Shape shape = codes.shape();
  return values_of(in_blocks(codes, block), per_block(scale, shape, block), per_block(zero, shape, block))
      .reshape(shape);
}

// The scale that spreads a range over so many steps, rounded to `dtype` but kept in f32.
Tensor scale_for(const Tensor& range, const Term& steps, keel_dtype dtype = KEEL_F32) {
  const double least = dtype == KEEL_F16 ? 0x1p-24 : dtype == KEEL_BF16 ? 0x1p-133 : 0x1p-149;
  return where(equal(range, 0), 1, wide(cast(maximum(range / steps, least), dtype)));
}

// Of a range from `low` to `high`, which is halved if it passes the largest float.
Tensor scale_between(const Tensor& low, const Tensor& high, int steps, keel_dtype dtype) {
  const Tensor part = where(high - low < kInfinity, full(low.recipe(), KEEL_F32, {}, 1.0), 0.5);
  return scale_for(high * part - low * part, part * steps, dtype);
}

Tensor largest_size(const Tensor& x) { return maximum(largest(apply(Call::Abs, x), -1), 0); }

void write_quantize(Node& node) {
  const int bits = static_cast<int>(node.attrs.integer("bits"));
  const int top = (1 << (bits - 1)) - 1;
  const int64_t block = node.attrs.integer("block");
  const Shape shape = node.port("x").shape();
  const Tensor x = in_blocks(wide(node.input("x")), block);
  Tensor scale = per_block(node.input("scale"), shape, block);
  Tensor zero = per_block(node.input("zero"), shape, block);

  if (!scale) {
    const keel_dtype dtype = dtype_named(node.attrs.text("scale_dtype"));
    if (node.attrs.integer("symmetric")) {
      scale = scale_for(largest_size(x), top, dtype);
    } else {
      const Tensor low = minimum(smallest(x, -1), 0);
      scale = scale_between(low, maximum(largest(x, -1), 0), 2 * top + 1, dtype);
      zero = minimum(without_nan(-(top + 1) - apply(Call::Round, low / scale), 0.0), top);
    }
    node.store("scale_out", scale);
    if (node.port("zero_out")) node.store("zero_out", zero ? zero : full(node.recipe, KEEL_I8, {}, 0.0));
  }
  Tensor codes = codes_of(x, scale, zero, bits);
  node.store("q", bits == 4 ? packed(codes) : std::move(codes));
}

void write_dequantize(Node& node) {
  node.store("y", dequantized(node.input("q"), node.input("scale"), node.input("zero"), node.attrs.integer("block")));
}
