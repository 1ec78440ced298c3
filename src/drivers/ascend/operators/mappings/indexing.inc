// Operators that move, pick, reduce and rank elements.

void store_joined(const Tensor& whole, int32_t axis, const std::vector<Tensor>& parts) {
  int64_t first = 0;
  for (const Tensor& part : parts) {
    if (!part) continue;
    whole.recipe().store(whole.slice(axis, first, first + part.size(axis)), part.describable());
    first += part.size(axis);
  }
}

void write_concat(Node& node) {
  const Tensor y = node.port("y");
  store_joined(y, resolve_axis(node.attrs.integer("axis"), y.rank()), node.inputs());
}

void write_split(Node& node) {
  const Tensor x = node.input("x");
  const int32_t axis = resolve_axis(node.attrs.integer("axis"), x.rank());
  int64_t first = 0;
  for (const Tensor& part : node.outputs()) {
    node.recipe.store(part, x.slice(axis, first, first + part.size(axis)));
    first += part.size(axis);
  }
}

void write_slice(Node& node) {
  Tensor x = node.port("x");
  const auto starts = node.attrs.ints("starts");
  const auto axes = node.attrs.ints("axes");
  const auto steps = node.attrs.ints("steps");
  for (size_t i = 0; i < starts.size(); ++i) {
    const auto axis = static_cast<int32_t>(axes.empty() ? static_cast<int64_t>(i) : axes[i]);
    x = x.slice(axis, starts[i], node.attrs.ints("ends")[i], steps.empty() ? 1 : steps[i]);
  }
  node.store("y", x.describable());
}

void write_transpose(Node& node) {
  const Tensor x = node.input("x");
  const auto given = node.attrs.ints("perm");
  Shape axes(given.begin(), given.end());
  for (int32_t axis = x.rank() - 1; given.empty() && axis >= 0; --axis) axes.push_back(axis);
  node.store("y", x.permute(axes));
}

void write_as_strided(Node& node) {
  Layout picked = node.port("y").layout();
  std::ranges::copy(node.attrs.ints("stride"), picked.strides);
  if (element_count(picked.type) == 0) return;
  node.store("y", node.input("x").dense().view(picked, node.attrs.integer("offset") * dtype_size(picked.type.dtype)));
}

// Checked, and counted from the front.
struct Indices {
  Indices(Node& node, int64_t size) : values(node.integers("index").all(-size, size - 1)) {
    for (int64_t& value : values) {
      changed |= value < 0;
      value += value < 0 ? size : 0;
    }
  }

  std::vector<int64_t> values;
  bool changed = false;
};

void write_gather(Node& node) {
  const Tensor x = node.input("x");
  const Tensor y = node.port("y");
  const int32_t axis = resolve_axis(node.attrs.integer("axis"), x.rank());
  const auto batch_axes = static_cast<int32_t>(node.attrs.integer("batch_dims"));
  const Indices indices(node, x.size(axis));
  if (y.count() == 0) return;

  const int64_t batch = x.count(0, batch_axes);
  const int64_t picks = std::ssize(indices.values) / batch;
  const Tensor index =
      (indices.changed ? node.recipe.upload(indices.values) : node.input("index")).reshape({batch, picks});
  const Tensor source = x.reshape({batch, x.count(batch_axes, axis), x.size(axis), x.count(axis + 1, x.rank())});
  if (batch == 1) return node.store("y", take(source, 2, index.pick(0, 0)));
  const Tensor picked = node.recipe.temporary(x.dtype(), with_size(source, 2, picks));
  for (int64_t b = 0; b < batch; ++b)
    node.recipe.store(picked.pick(0, b), take(source.pick(0, b), 1, index.pick(0, b)));
  node.store("y", picked);
}

// Lets `change` update a tensor in the given shape. If aclnn cannot write that view, it gets a copy, which goes back.
void update(const Tensor& state, const Shape& shape, const std::function<void(const Tensor&)>& change) {
  if (state.count() == 0) return;
  if (state.is_describable() && reshape(state.layout(), make_type(state.dtype(), shape))) {
    return change(state.reshape(shape));
  }
  const Tensor copy = state.describable().dense().reshape(shape);
  change(copy);
  state.recipe().store(state, copy);
}

// aclnnInplaceIndexCopy writes duplicates in no order, so each slice is worked out first and written once.
void write_scatter(Node& node) {
  const Tensor x = node.port("x");
  const int32_t axis = resolve_axis(node.attrs.integer("axis"), x.rank());
  const std::vector<int64_t> indices = Indices(node, x.size(axis)).values;
  if (indices.empty()) return;
  std::vector<int64_t> named = indices;
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  std::vector<int64_t> place_of(indices.size());
  std::vector<int64_t> last_update(named.size());
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    place_of[i] = std::ranges::lower_bound(named, indices[i]) - named.begin();
    last_update[place_of[i]] = i;
  }

  const Shape shape{x.count(0, axis), x.size(axis), x.count(axis + 1, x.rank())};
  const Tensor updates = node.input("updates").reshape({shape[0], std::ssize(indices), shape[2]});
  update(x, shape, [&](const Tensor& slices) {
    const Tensor index = node.recipe.upload(named);
    if (node.attrs.text("op") == "set") return put(slices, 1, index, take(updates, 1, node.recipe.upload(last_update)));
    const keel_dtype summed = is_in(kFloats, x.dtype()) ? KEEL_F32 : x.dtype();
    const Tensor before = cast(take(slices, 1, index), summed);
    put(slices, 1, index, add_at(before, 1, node.recipe.upload(place_of), cast(updates, summed)));
  });
}

void write_cumsum(Node& node) {
  const bool reverse = node.attrs.integer("reverse");
  Tensor x = node.input("x").around(node.attrs.integer("axis"));
  if (x.count() == 0) return;
  if (is_in(kFloats, x.dtype())) x = wide(x);
  if (reverse) x = flip(x, 1);
  if (node.attrs.integer("exclusive")) {
    const Tensor shifted = full(node.recipe, x.dtype(), x.shape(), 0.0);
    node.recipe.store(shifted.slice(1, 1, x.size(1)), x.slice(1, 0, x.size(1) - 1));
    x = shifted;
  }
  node.store("y", reverse ? flip(running_sum(x, 1), 1) : running_sum(x, 1));
}

void write_reduce(Node& node) {
  const Tensor x = node.input("x");
  const auto given = node.attrs.ints("axes");
  Shape order;
  Shape reduced;
  for (int32_t axis = 0; axis < x.rank(); ++axis) {
    const bool named = std::ranges::count(given, axis) + std::ranges::count(given, axis - x.rank()) > 0;
    (named || given.empty() ? reduced : order).push_back(axis);
  }
  const auto kept = static_cast<int32_t>(order.size());
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Tensor moved = x.permute(order);
  const Tensor rows = moved.reshape({moved.count(0, kept), moved.count(kept, x.rank())});

  const std::string_view op = node.attrs.text("op");
  if (op == "sum") return node.store("y", sum(wide(rows), 1));
  if (op == "mean") return node.store("y", sum(wide(rows), 1) / static_cast<double>(rows.size(1)));
  Tensor extreme = op.ends_with("max") ? largest(rows, 1) : smallest(rows, 1);
  if (!op.starts_with("arg")) return node.store("y", std::move(extreme));
  node.store("y", first_true(equal(rows, extreme) | apply(Call::LogicalNot, equal(rows, rows)), 1));
}

// aclnnTopk does not say how it orders equal elements.
void write_top_k(Node& node) {
  const int64_t k = node.attrs.integer("k");
  const Sorted sorted = sort(node.input("x").around(node.attrs.integer("axis")), 1, node.attrs.integer("largest"));
  node.store("values", sorted.values.slice(1, 0, k));
  node.store("index", sorted.places.slice(1, 0, k));
}

// Sorts the choices by each one's place among the local experts, where a dropped one comes after them all.
void write_gating(Node& node) {
  const int64_t experts = node.attrs.integer("num_experts");
  const auto local = node.attrs.ints("local_experts");
  const int64_t kept = local.empty() ? experts : std::ssize(local);
  const Tensor ids = node.input("expert_ids");
  const int64_t choices = ids.count();
  (void)node.integers("expert_ids").all(-1, experts - 1);

  std::vector<float> places(experts + 1, static_cast<float>(kept));
  for (int64_t i = 0; i < kept; ++i) places[1 + (local.empty() ? i : local[i])] = static_cast<float>(i);
  const Sorted sorted = sort(take(node.recipe.upload(places), 0, ids.reshape({choices}) + 1), 0, false);
  node.store("offsets", count_below(sorted.values, arange(node.recipe, KEEL_F32, kept + 1), false));

  const Tensor is_kept = sorted.values < kept;
  const Tensor tokens = arange(node.recipe, KEEL_I32, ids.size(0)).reshape({ids.size(0), 1}).broadcast(ids.shape());
  node.store("token_index", where(is_kept, take(tokens.reshape({choices}), 0, sorted.places), -1));
  node.store("source_index", where(is_kept, cast(sorted.places, KEEL_I32), -1));
  if (!node.port("inverse")) return;
  const Tensor inverse = node.recipe.temporary(KEEL_I32, {choices});
  put(inverse, 0, sorted.places, where(is_kept, arange(node.recipe, KEEL_I32, choices), -1));
  node.store("inverse", inverse);
}

void write_moe_combine(Node& node) {
  const Tensor x = node.input("x");
  const Tensor inverse = node.input("inverse");
  (void)node.integers("inverse").all(-1, x.size(0) - 1);
  if (x.size(0) == 0) return node.store("y", full(node.recipe, x.dtype(), {}, 0.0));
  const Shape each{inverse.size(0), inverse.size(1), 1};
  const Tensor rows = take(x, 0, maximum(inverse, 0).reshape({inverse.count()})).reshape({each[0], each[1], x.size(1)});
  const Tensor terms = wide(rows) * wide(node.input("weights")).reshape(each);
  node.store("y", sum(where(inverse.reshape(each) < 0, 0.0, terms), 1));
}
