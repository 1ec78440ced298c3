// HCCL cuts and joins dense tensors only along their first axis, so copies bring the collective's axis there and back.

Tensor with_first(const Tensor& x, int32_t axis) {
  if (axis == 0) return x;
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  return x.permute(axes);
}

void write_collective(Node& node) {
  const Tensor y = node.port("y");
  if (!y) return node.recipe.exchange({}, {});
  const auto axis_named = [&](const char* name) {
    if (!node.attrs.find(name)) name = "axis";
    return node.attrs.find(name) ? resolve_axis(node.attrs.integer(name), y.rank()) : 0;
  };
  const int32_t cut = axis_named("split_axis");
  const int32_t joined = axis_named("concat_axis");
  const Tensor x = node.input("x");
  Tensor received = node.recipe.temporary(y.dtype(), with_first(y, joined).shape());
  node.recipe.exchange(with_first(x, cut).dense(), received);
  if (cut == joined || y.count() == 0) return node.recipe.store(with_first(y, joined), std::move(received));

  // Each rank's part comes as it was sent, with the cut axis first.
  const auto counts = node.attrs.ints("recv_counts");
  const int64_t inner = y.count() / y.size(joined);
  for (int64_t rank = 0, first = 0; first < y.size(joined); ++rank) {
    const int64_t end = first + (counts.empty() ? x.size(joined) : counts[rank]);
    node.recipe.store(with_first(y.slice(joined, first, end), cut),
                      received.reshape({y.count()}).slice(0, first * inner, end * inner));
    first = end;
  }
}

void write_linear_parallel(Node& node) {
  Recipe& recipe = node.recipe;
  const Tensor y = node.port("y");
  const Tensor x = node.input("x");
  const Tensor residual = node.input("residual");
  Layer layer = Layer::of(node);
  if (node.attrs.text("mode") == "all_gather") {
    const Tensor gathered = recipe.temporary(x.dtype(), with_size(y, -1, x.size(-1)));
    recipe.exchange(x.dense(), gathered);
    const Tensor rows = rows_of(gathered);
    store_product(y, rows, row_scales(node, rows.size(0)), layer, residual);
    return node.store("gathered", gathered);
  }
  const Tensor bias = std::exchange(layer.bias, {});
  const Tensor rows = rows_of(x);
  const Tensor partial = recipe.temporary(KEEL_F32, with_size(x, -1, y.size(-1)));
  store_product(partial, rows, row_scales(node, rows.size(0)), layer, {});
  Tensor total = recipe.temporary(KEEL_F32, y.shape());
  recipe.exchange(partial, total);
  if (bias) total = total + wide(bias);
  if (residual) total = total + wide(residual);
  recipe.store(y, std::move(total));
}
