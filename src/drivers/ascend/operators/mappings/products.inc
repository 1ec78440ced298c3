// Matrix products. Operands of one type go to aclnnMatmul as they are, and others are widened to f32.

// What is widened or gathered at once. It bounds the temporaries, and the time between two chances to yield.
constexpr int64_t kSlabElements = 16 << 20;

int64_t slab_rows(int64_t row_elements) {
  return std::max<int64_t>(kSlabElements / std::max<int64_t>(row_elements, 1), 1);
}

Tensor rows_of(const Tensor& x) { return x.reshape({x.count(0, x.rank() - 1), x.size(-1)}); }

// A column, or absent.
Tensor row_scales(Node& node, int64_t rows) {
  const Tensor scale = wide(node.input("x_scale"));
  return scale ? scale.reshape({scale.count(), 1}).broadcast({rows, 1}) : scale;
}

// As i32, of codes in f32. A sum of 512 of their products is a whole number that f32 holds.
Tensor exact_product(const Tensor& a, const Tensor& b) {
  constexpr int64_t kTerms = 512;
  Tensor total;
  for (int64_t first = 0; !total || first < a.size(-1); first += kTerms) {
    const Tensor part = cast(matmul(a.slice(-1, first, first + kTerms), b.slice(-2, first, first + kTerms)), KEEL_I32);
    total = total ? total + part : part;
  }
  return total;
}

struct Layer {
  Tensor weight;
  Tensor scale;
  Tensor zero;
  Tensor bias;

  static Layer of(Node& node) {
    return {node.input("weight"), node.input("weight_scale"), node.input("weight_zero"), node.input("bias")};
  }
  [[nodiscard]] Layer expert(int64_t e) const {
    return {weight.pick(0, e), scale.pick(0, e), zero.pick(0, e), bias.pick(0, e)};
  }
  [[nodiscard]] Layer outputs(int64_t first, int64_t end) const {
    return {weight.slice(0, first, end), scale.slice(0, first, end), zero.slice(0, first, end),
            bias.slice(0, first, end)};
  }

  // Of f32 rows.
  [[nodiscard]] Tensor product(const Tensor& x) const {
    if (x.size(1) == 0) return full(x.recipe(), KEEL_F32, {x.size(0), weight.size(0)}, 0.0);
    return matmul(x, (scale ? dequantized(weight, scale, zero, x.size(1) / scale.size(1)) : wide(weight)).transposed());
  }

  // Of rows of codes in f32. Each group is summed exactly before it is scaled.
  [[nodiscard]] Tensor product_of_codes(const Tensor& x) const {
    if (x.size(1) == 0 || !scale) return product(x);
    const int64_t group = x.size(1) / scale.size(1);
    Tensor codes = in_blocks(wide(unpacked(weight)), group);
    if (zero) codes = codes - in_blocks(wide(zero), 1);
    const Tensor sums = exact_product(in_blocks(x, group).permute({1, 0, 2}), codes.permute({1, 2, 0}));
    return sum(wide(sums) * in_blocks(wide(scale), 1).permute({1, 2, 0}), 0).pick(0, 0);
  }
};

void store_product(const Tensor& y, const Tensor& x, const Tensor& x_scale, const Layer& layer,
                   const Tensor& residual) {
  if (y.count() == 0) return;
  if (x.dtype() == layer.weight.dtype() && x.dtype() == y.dtype() && !layer.bias && !residual) {
    return y.recipe().store(y, matmul(x, layer.weight.transposed()));
  }
  const Tensor rows = wide(x);
  const bool is_codes = x.dtype() == KEEL_I8;
  const int64_t sums = is_codes && layer.scale ? x.size(0) * layer.scale.size(1) : 0;
  const int64_t outputs = y.size(-1);
  const int64_t slab = layer.weight.dtype() == KEEL_F32 ? outputs : slab_rows(x.size(1) + sums);
  for (int64_t first = 0; first < outputs; first += slab) {
    const Layer part = layer.outputs(first, first + slab);
    Tensor result = is_codes ? part.product_of_codes(rows) : part.product(rows);
    if (x_scale) result = result * x_scale;
    if (part.bias) result = result + wide(part.bias);
    if (residual) result = result + wide(residual.slice(-1, first, first + slab)).reshape(result.shape());
    y.recipe().store(y.slice(-1, first, first + slab), std::move(result));
  }
}

void write_linear(Node& node) {
  const Tensor x = rows_of(node.input("x"));
  store_product(node.port("y"), x, row_scales(node, x.size(0)), Layer::of(node), node.input("residual"));
}

void write_grouped_linear(Node& node) {
  const Tensor x = rows_of(node.input("x"));
  const Tensor y = node.port("y");
  const Tensor x_scale = row_scales(node, x.size(0));
  const Layer layers = Layer::of(node);
  const std::vector<Run> runs = node.integers("offsets").between(x.size(0));
  const int64_t first = runs.empty() ? 0 : runs.front().first;
  const int64_t end = runs.empty() ? 0 : runs.back().end();
  for (const Tensor& unowned : {y.slice(0, 0, first), y.slice(0, end, y.size(0))}) {
    if (unowned.count() > 0) node.recipe.store(unowned, full(node.recipe, y.dtype(), {}, 0.0));
  }
  for (int64_t e = 0; e < std::ssize(runs); ++e) {
    const auto own = [&](const Tensor& all) { return all.slice(0, runs[e].first, runs[e].end()); };
    store_product(own(y), own(x), own(x_scale), layers.expert(e), {});
  }
}

// Multiplies each block by its columns of `x`, and adds the product to its row of blocks.
void write_linear_sparse(Node& node) {
  const Tensor x = rows_of(node.input("x"));
  const Tensor values = node.input("values");
  const int64_t tokens = x.size(0);
  const int64_t height = values.size(1);
  const int64_t width = values.size(2);
  const int64_t columns = width ? x.size(1) / width : 0;
  const std::vector<Run> rows = node.integers("row_offsets").between(values.size(0));
  const Integers block_cols = node.integers("block_cols");
  std::vector<int64_t> row_of(values.size(0));
  for (int64_t r = 0; r < std::ssize(rows); ++r) {
    for (int64_t z = rows[r].first; z < rows[r].end(); ++z) {
      (void)block_cols.at(z, 0, columns - 1);
      row_of[z] = r;
    }
  }
  if (node.port("y").count() == 0) return;

  const Tensor by_column = wide(x).reshape({tokens, columns, width}).permute({1, 0, 2});
  const Tensor block_rows = node.recipe.upload(row_of);
  const bool is_codes = x.dtype() == KEEL_I8 && values.dtype() == KEEL_I8;
  Tensor sums = full(node.recipe, is_codes ? KEEL_I64 : KEEL_F32, {std::ssize(rows), tokens, height}, 0.0);
  const int64_t slab = slab_rows((tokens + height) * (width + height));
  for (int64_t first = rows.front().first; first < rows.back().end(); first += slab) {
    const int64_t end = std::min(first + slab, rows.back().end());
    const Tensor inputs = take(by_column, 0, node.input("block_cols").slice(0, first, end));
    const Tensor blocks = wide(values.slice(0, first, end)).transposed();
    const Tensor products = is_codes ? cast(exact_product(inputs, blocks), KEEL_I64) : matmul(inputs, blocks);
    sums = add_at(sums, 0, block_rows.slice(0, first, end), products);
  }
  Tensor y = wide(sums).permute({1, 0, 2}).reshape({tokens, std::ssize(rows) * height});
  if (const Tensor scale = node.input("weight_scale")) y = y * wide(scale);
  if (const Tensor scale = row_scales(node, tokens)) y = y * scale;
  if (const Tensor bias = node.input("bias")) y = y + wide(bias);
  node.store("y", std::move(y));
}

void write_matmul(Node& node) {
  Tensor a = node.input("a");
  Tensor b = node.input("b");
  const Tensor y = node.port("y");
  if (y.count() == 0) return;
  if (a.dtype() != b.dtype()) {
    a = wide(a);
    b = wide(b);
  }
  if (b.count(0, b.rank() - 2) == 1) {
    return node.store("y", matmul(rows_of(a), rows_of(b)));
  }
  const int64_t batch = y.count(0, y.rank() - 2);
  node.store("y", matmul(a.broadcast(with_size(y, -1, a.size(-1))).reshape({batch, a.size(-2), a.size(-1)}),
                         b.broadcast(with_size(y, -2, b.size(-2))).reshape({batch, b.size(-2), b.size(-1)})));
}
