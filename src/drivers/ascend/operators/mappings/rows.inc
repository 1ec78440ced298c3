// Norms, softmax and rotary positions.

// What is normalised: `x`, with any residual added and the sum rounded.
Tensor with_residual(Node& node, double scale) {
  Tensor x = node.input("x");
  const Tensor residual = node.input("residual");
  if (!residual) return x;
  return scale == 1 ? x + residual : cast(wide(x) + wide(residual) * scale, x.dtype());
}

// `y` has a row for each that was normalised. It is stored last, since it may be where `sum` is read from.
void store_normalised(Node& node, const Tensor& sum, Tensor y) {
  const std::string_view quant = node.attrs.text("quant");
  if (quant == "static") y = codes_of(y.reshape(sum.shape()), node.input("out_scale"), node.input("out_zero"));
  if (quant == "dynamic") {
    const Tensor scale = scale_for(largest_size(y), INT8_MAX);
    node.store("scale", scale);
    y = codes_of(y, scale, {});
  }
  node.store("sum", sum);
  node.store("y", std::move(y));
}

void write_rms_norm(Node& node) {
  const Tensor s = with_residual(node, 1);
  const Tensor bias = node.input("bias");
  const bool rounds_later = bias || node.attrs.text("quant") != "none";
  const Tensor x = rows_of(rounds_later ? wide(s) : s);
  Tensor gamma = wide(node.input("weight"));
  if (const double offset = node.attrs.real("weight_offset"); offset != 0) gamma = gamma + offset;

  Tensor y = node.recipe.temporary(x.dtype(), x.shape());
  const Tensor rstd = node.recipe.temporary(KEEL_F32, {x.size(0), 1});
  node.recipe.call(Call::RmsNorm,
                   {x.operand(), gamma.operand(), node.attrs.real("epsilon"), y.operand(), rstd.operand()}, 3);
  store_normalised(node, s, bias ? y + wide(bias) : std::move(y));
}

void write_layer_norm(Node& node) {
  const Tensor s = with_residual(node, node.attrs.real("residual_scale"));
  const int32_t axis = resolve_axis(node.attrs.integer("axis"), s.rank());
  const Shape row{s.count(axis, s.rank())};
  const Tensor x = (node.attrs.text("quant") == "none" ? s : wide(s)).reshape({s.count(0, axis), row[0]});
  const Tensor weight = wide(node.input("weight")).reshape(row);
  const Tensor bias = wide(node.input("bias")).reshape(row);

  Tensor y = node.recipe.temporary(x.dtype(), x.shape());
  node.recipe.call(Call::LayerNorm,
                   {x.operand(), row, weight.operand(), bias.operand(), node.attrs.real("epsilon"), y.operand(),
                    Operand{}, Operand{}},
                   5);
  store_normalised(node, s, std::move(y));
}

// aclnnSoftmax gives NaN for a row of only minus infinity.
void write_softmax(Node& node) {
  const Tensor x = node.input("x");
  const int64_t axis = node.attrs.integer("axis");
  const bool log = node.attrs.integer("log");
  const Tensor is_empty = equal(largest(x, axis), -kInfinity);
  node.store("y", where(is_empty, log ? -kInfinity : 0.0, softmax(x, axis, log)));
}

// Each pair (a, b) becomes (a, b)·cos + (b, a)·(−sin, sin).
void write_rope(Node& node) {
  const Tensor q = node.port("q");
  const int64_t tokens = q.count(0, q.rank() - 2);
  const int64_t pairs = node.port("cos").size(1);
  if (tokens == 0) return;

  const Tensor positions = node.input("positions");
  (void)node.integers("positions").all(0, node.port("cos").size(0) - 1);
  const int64_t length = positions ? tokens : q.rank() > 2 ? q.size(-3) : 1;
  if (!positions && length > node.port("cos").size(0)) {
    fail(KEEL_OUT_OF_RANGE, "'cos': expected a row for each of {} positions, got {}", length, node.port("cos").size(0));
  }
  const int64_t groups =
      node.attrs.text("mode") == "half" ? node.attrs.integer("sections") : std::max<int64_t>(pairs, 1);
  const int64_t width = pairs / groups;
  const auto used_rows = [&](const char* port) {
    const Tensor table = node.input(port);
    const Tensor rows = positions ? take(table, 0, positions.reshape({tokens})) : table.slice(0, 0, length);
    return wide(rows).reshape({length, 1, groups, 1, width});
  };
  const Tensor cos = used_rows("cos");
  const Tensor sin = used_rows("sin") * arange(node.recipe, KEEL_F32, 2, -1, 2).reshape({2, 1});

  for (const auto& [in, out] : {std::pair("q", "q_out"), std::pair("k", "k_out")}) {
    const Tensor x = node.input(in);
    const Tensor y = node.port(out);
    if (!x || !y) continue;
    const Tensor turned =
        wide(x.slice(-1, 0, 2 * pairs)).reshape({tokens / length, length, x.size(-2), groups, 2, width});
    const Tensor crossed = flip(turned, -2) * sin;
    node.recipe.store(y.slice(-1, 0, 2 * pairs), turned * cos + crossed);
    node.recipe.store(y.slice(-1, 2 * pairs, x.size(-1)), x.slice(-1, 2 * pairs, x.size(-1)));
  }
}

// The frequencies are worked out here, since they need f64.
Tensor frequencies(Node& node, int64_t pairs, double reach) {
  const auto trained = static_cast<double>(node.attrs.integer("max_position"));
  const auto half = static_cast<double>(pairs);
  double base = node.attrs.real("base");
  if (reach > trained && pairs > 1)
    base *= std::pow(node.attrs.real("factor") * (reach / trained - 1) + 1, half / (half - 1));
  std::vector<float> values(pairs);
  for (int64_t i = 0; i < pairs; ++i) values[i] = static_cast<float>(std::pow(base, -static_cast<double>(i) / half));
  return node.recipe.upload(values);
}

void write_dynamic_ntk(Node& node) {
  const Tensor angles = node.recipe.temporary(KEEL_F32, node.port("cos").shape());
  const int64_t tokens = angles.size(0);
  if (angles.count() == 0) return;
  const Tensor positions = wide(node.input("positions")).reshape({tokens, 1});
  const Tensor given = wide(node.input("inv_freq"));
  const bool scales = !given && node.attrs.integer("max_position") > 0;
  const Integers known = node.integers(scales ? "positions" : "");

  std::vector<Run> sequences{{0, tokens}};
  if (node.port("seq_lens")) {
    std::vector<Run> each = node.integers("seq_lens").end_to_end(tokens);
    if (scales || (given && given.size(0) > 1)) sequences = std::move(each);
  }
  for (int64_t b = 0; b < std::ssize(sequences); ++b) {
    const Run run = sequences[b];
    if (run.count == 0) continue;
    double reach = 0;
    for (int64_t t = run.first; scales && t < run.end(); ++t)
      reach = std::max(reach, static_cast<double>(known.at(t)) + 1);
    const Tensor inv_freq = given ? given.pick(0, b) : frequencies(node, angles.size(1), reach);
    node.recipe.store(angles.slice(0, run.first, run.end()), positions.slice(0, run.first, run.end()) * inv_freq);
  }
  node.store("cos", apply(Call::Cos, angles));
  node.store("sin", apply(Call::Sin, angles));
}
