// The samplers. aclnnMultinomial has a generator of its own, so draws are searches in running sums.

// [rows, draws], as the schema defines them. Philox runs here, on two numbers for each row.
Tensor uniforms(Node& node, int64_t rows, int64_t draws) {
  if (node.port("uniform")) return wide(node.input("uniform"));
  const Integers rng = node.integers("rng");
  std::vector<float> values(rows * draws);
  for (int64_t i = 0; i < rows * draws; ++i) {
    const int64_t row = i / draws;
    const auto seed = static_cast<uint64_t>(rng.count() ? rng.at(2 * row) : node.attrs.integer("seed"));
    const auto step = static_cast<uint64_t>(rng.count() ? rng.at(2 * row + 1) : row);
    values[i] = static_cast<float>(uniform_draw({seed, step, static_cast<uint32_t>(i % draws)}));
  }
  return node.recipe.upload(values).reshape({rows, draws});
}

void check_uniforms(Node& node) { node.reals_below("uniform", 1, "0 or more and less than 1"); }

Tensor positive_part(const Tensor& x) { return where(x > 0, x, 0); }

// Infinite weights share the whole draw, and large ones shrink by a power of two so that their sum is finite.
Tensor summable(const Tensor& weights, const Tensor& top) {
  const Tensor shrunk = where(top > 0x1p64, weights * 0x1p-64, weights);
  return where(equal(top, kInfinity), wide(equal(weights, top)), shrunk);
}

Tensor last_column(const Tensor& x) { return x.slice(1, x.size(1) - 1, x.size(1)); }

// In f32, the small weights of a large vocabulary would add nothing.
Tensor running_weights(const Tensor& weights) { return running_sum(cast(weights, KEEL_F64), 1); }

// CANN 8.1 cannot search f64. Without a sign, which rules out -0 too, they are in the order of their bits.
Tensor count_below_share(const Tensor& running, const Tensor& share, bool or_equal) {
  const Tensor bound = cast(positive_part(share), KEEL_F64) * last_column(running);
  return count_below(running.reinterpret(KEEL_I64), bound.reinterpret(KEEL_I64), or_equal);
}

// The first entry whose running sum exceeds `u` of the total. Rounding must not carry it past the last with any weight.
Tensor first_exceeding(const Tensor& weights, const Tensor& running, const Tensor& u) {
  const Tensor last = largest(where(weights > 0, arange(weights.recipe(), KEEL_I32, weights.size(1)), -1), 1);
  return minimum(count_below_share(running, u, true), last);
}

void write_multinomial(Node& node) {
  const Tensor index = node.port("index");
  Tensor left = positive_part(wide(node.input("probs")));
  check_uniforms(node);
  if (index.count() == 0) return;
  if (left.size(1) == 0) return node.store("index", full(node.recipe, KEEL_I32, {}, -1.0));
  const int64_t draws = index.size(1);
  const Tensor u = uniforms(node, index.size(0), draws);

  const int64_t together = node.attrs.integer("replacement") ? draws : 1;
  const int64_t possible =
      together == 1 ? std::min(draws, node.attrs.integer("replacement") ? 1 : left.size(1)) : draws;
  for (int64_t first = 0; first < possible; first += together) {
    const Tensor weights = summable(left, largest(left, 1));
    const Tensor running = running_weights(weights);
    const Tensor drawn = first_exceeding(weights, running, u.slice(1, first, first + together));
    node.recipe.store(index.slice(1, first, first + together), drawn);
    if (first + together < possible) left = where(equal(arange(node.recipe, KEEL_I32, left.size(1)), drawn), 0, left);
  }
  if (possible < draws) node.recipe.store(index.slice(1, possible, draws), full(node.recipe, KEEL_I32, {}, -1.0));
}

// How many tokens top-k leaves of each row.
std::vector<int64_t> kept_counts(Node& node, int64_t rows, int64_t vocabulary) {
  const bool logits = node.attrs.text("input") == "logits";
  const std::vector<float> temperatures = node.reals_below("row_temperature", INFINITY, "a finite 0 or more");
  const Integers row_top_k = node.integers("row_top_k");
  std::vector<int64_t> counts(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const float temperature =
        temperatures.empty() ? static_cast<float>(node.attrs.real("temperature")) : temperatures[row];
    const int64_t k = row_top_k.count() ? row_top_k.at(row) : node.attrs.integer("top_k");
    counts[row] = logits && temperature == 0 ? 1 : k <= 0 ? vocabulary : std::min(k, vocabulary);
  }
  return counts;
}

// The best `count` of each row in descending order, with their tokens as i32.
Sorted best_of(const Tensor& x, int64_t count) {
  if (count == 1) {
    const Tensor top = largest(x, 1);
    return {top, first_true(equal(x, top), 1)};
  }
  const Sorted sorted = sort(x, 1, true);
  return {sorted.values.slice(1, 0, count), cast(sorted.places.slice(1, 0, count), KEEL_I32)};
}

// A column of the port "row_NAME", or else the attribute NAME.
Tensor per_row(Node& node, const std::string& name, int64_t rows) {
  const Tensor given = node.input("row_" + name);
  return given ? wide(given).reshape({rows, 1}) : full(node.recipe, KEEL_F32, {}, node.attrs.real(name));
}

// Of sorted values, with 0 for those that top-k and top-p drop.
Tensor final_weights(Node& node, const Tensor& values, const std::vector<int64_t>& counts) {
  const int64_t rows = values.size(0);
  const Tensor top = values.slice(1, 0, 1);
  const bool logits = node.attrs.text("input") == "logits";
  if (values.size(1) == 1) return wide(top > (logits ? -kInfinity : 0.0));

  Tensor weights;
  if (logits) {
    const Tensor scaled = apply(Call::Exp, (values - top) / per_row(node, "temperature", rows));
    weights = where(equal(values, top), wide(top > -kInfinity), scaled);
  } else {
    weights = summable(values, top);
  }
  const Tensor rank = arange(node.recipe, KEEL_I32, values.size(1));
  if (std::ranges::min(counts) < values.size(1)) {
    weights = where(rank < cast(node.recipe.upload(counts), KEEL_I32).reshape({rows, 1}), weights, 0);
  }
  if (!node.port("row_top_p") && node.attrs.real("top_p") == 1) return weights;
  const Tensor running = running_weights(weights);
  const Tensor top_p = per_row(node, "top_p", rows);
  const Tensor last = count_below_share(running, where(top_p < 1, top_p, kInfinity), false);
  return where(rank > last, 0, weights);
}

// The first columns of a list get `values`, and the rest get `padding`.
void store_list(const Tensor& list, const Tensor& values, double padding) {
  const int64_t given = values ? values.size(1) : 0;
  if (given > 0) list.recipe().store(list.slice(1, 0, given), values);
  if (given < list.size(1))
    list.recipe().store(list.slice(1, given, list.size(1)), full(list.recipe(), list.dtype(), {}, padding));
}

void write_topk_topp_sampling(Node& node) {
  Tensor x = wide(node.input("x"));
  const int64_t rows = x.size(0);
  check_uniforms(node);
  node.reals_below("row_top_p", std::nextafter(1.0F, 2.0F), "0 to 1");
  if (rows == 0) return;
  if (x.size(1) == 0) x = full(node.recipe, KEEL_F32, {rows, 1}, -kInfinity);
  const std::vector<int64_t> counts = kept_counts(node, rows, x.size(1));
  const int64_t count = std::ranges::max(counts);
  const Sorted best =
      best_of(node.attrs.text("input") == "logits" ? without_nan(x, -kInfinity) : positive_part(x), count);
  const Tensor weights = final_weights(node, best.values, counts);

  Tensor total = weights;
  Tensor token = best.places;
  Tensor weight = weights;
  if (count > 1) {
    const Tensor running = running_weights(weights);
    total = wide(last_column(running));
    const Tensor drawn = maximum(first_exceeding(weights, running, uniforms(node, rows, 1)), 0);
    token = take_in_rows(best.places, drawn);
    if (node.port("prob")) weight = take_in_rows(weights, drawn);
  }
  const Tensor has_any = total > 0;
  node.store("index", where(has_any, token, -1));
  if (node.port("prob")) node.store("prob", where(has_any, weight / total, 0));

  const Tensor listed = weights.slice(1, 0, node.attrs.integer("num_logprobs"));
  if (const Tensor list = node.port("top_index")) {
    store_list(list, where(listed > 0, best.places.slice(1, 0, listed.size(1)), -1), -1);
  }
  if (const Tensor list = node.port("top_logprobs")) {
    store_list(list, where(listed > 0, apply(Call::Log, listed / total), -kInfinity), -kInfinity);
  }
}
