// Operators along an axis: reductions, scans, norms, sorting and searching.

// Calls `body(first element, length, line)` for each line of values whose last axis has that length.
template <class Value, class Body>
void for_each_line(std::vector<Value> &values, int64_t length, Body body) {
  for (int64_t line = 0; line * length < std::ssize(values); ++line)
    body(std::span(values).subspan(line * length, length), line);
}

template <class Value>
void fold(const Tensor &y, const Tensor &lines, int64_t length, Value (*combine)(Value, Value)) {
  std::vector<Value> values = load<Value>(lines);
  std::vector<Value> results(count(y));
  for_each_line(values, length, [&](std::span<Value> line, int64_t i) {
    results[i] = std::accumulate(line.begin() + 1, line.end(), line[0], combine);
  });
  store(y, results);
}

double real_sum(double a, double b) { return a + b; }

aclnnStatus reduce(Phase &phase, In self, const aclIntArray *axes, bool keep, In out,
                   double (*of_reals)(double, double), int64_t (*of_integers)(int64_t, int64_t)) {
  const Tensor x = phase.input(self, kAny);
  Sizes reduced = phase.read(axes);
  for (int64_t &axis : reduced) axis = axis_of(x, axis);
  for (int64_t axis = 0; look_up(axes).empty() && axis < rank(x); ++axis) reduced.push_back(axis);
  std::ranges::sort(reduced, std::greater());
  require(std::ranges::adjacent_find(reduced) == reduced.end(), "an axis that is named twice");
  Tensor lines = x;
  Sizes shape = x.shape;
  int64_t length = 1;
  for (const int64_t axis : reduced) {
    length *= std::exchange(shape[axis], 1);
    if (!keep) shape.erase(shape.begin() + axis);
    lines = with_last(lines, axis);
  }
  require(length > 0 || of_reals == real_sum, "the extreme of no elements");
  const Tensor y = phase.output(out, x.type, shape);
  return phase.then([=] { is_float(x.type) ? fold(y, lines, length, of_reals) : fold(y, lines, length, of_integers); });
}

aclnnStatus Amax(Phase &phase, In self, const aclIntArray *axes, bool keep, In out) {
  return reduce(phase, self, axes, keep, out, greater_of, greater_of);
}
aclnnStatus Amin(Phase &phase, In self, const aclIntArray *axes, bool keep, In out) {
  return reduce(phase, self, axes, keep, out, lesser_of, lesser_of);
}
aclnnStatus ReduceSum(Phase &phase, In self, const aclIntArray *axes, bool keep, aclDataType type, In out) {
  require(type == look_up(out).type, "a type that is not the output's");
  return reduce(phase, self, axes, keep, out, real_sum, wrapping_sum);
}

template <class Value, class Change>
void change_lines(const Tensor &y, const Tensor &x, int64_t axis, Change change) {
  std::vector<Value> values = load<Value>(with_last(x, axis));
  for_each_line(values, x.shape[axis], change);
  store(with_last(y, axis), values);
}

aclnnStatus Cumsum(Phase &phase, In self, int64_t axis, aclDataType type, In out) {
  const Tensor x = phase.input(self, kNumbers);
  require(type == x.type, "a type that is not the input's");
  const Tensor y = phase.output(out, type, x.shape);
  return phase.then([x, y, at = axis_of(x, axis)] {
    const auto scan = [](auto add) {
      return [add](auto line, int64_t) { std::partial_sum(line.begin(), line.end(), line.begin(), add); };
    };
    is_float(x.type) ? change_lines<double>(y, x, at, scan(real_sum))
                     : change_lines<int64_t>(y, x, at, scan(wrapping_sum));
  });
}

// As the formula has it, a line of only minus infinity gives NaN.
aclnnStatus softmax(Phase &phase, In self, int64_t axis, In out, bool log) {
  const Tensor x = phase.input(self, kReals);
  const Tensor y = phase.output(out, x.type, x.shape);
  return phase.then([x, y, log, at = axis_of(x, axis)] {
    change_lines<double>(y, x, at, [log](std::span<double> line, int64_t) {
      const double top = std::accumulate(line.begin(), line.end(), line[0], greater_of<double>);
      double total = 0;
      for (const double value : line) total += std::exp(value - top);
      for (double &value : line) value = log ? value - top - std::log(total) : std::exp(value - top) / total;
    });
  });
}

aclnnStatus Softmax(Phase &phase, In self, int64_t axis, In out) { return softmax(phase, self, axis, out, false); }
aclnnStatus LogSoftmax(Phase &phase, In self, int64_t axis, In out) { return softmax(phase, self, axis, out, true); }

struct Norm {
  Sizes shape;
  In weight;
  In bias;
  double epsilon;
  bool centred;
  In mean;
  In rstd;
};

aclnnStatus normalise(Phase &phase, In self, In out, const Norm &norm) {
  const Tensor x = phase.input(self, kFloats);
  const int64_t first = rank(x) - std::ssize(norm.shape);
  require(
      !norm.shape.empty() && first >= 0 && std::equal(norm.shape.begin(), norm.shape.end(), x.shape.begin() + first),
      "a normalised shape that is not the end of the input's");
  const auto parameter = [&](In handle) {
    Tensor found = handle ? phase.input(handle, bit(x.type) | bit(ACL_FLOAT)) : Tensor{};
    require(!handle || found.shape == norm.shape, "a weight or bias of the wrong shape");
    return found;
  };
  const Tensor weight = parameter(norm.weight);
  const Tensor bias = parameter(norm.bias);
  require(!norm.weight || !norm.bias || weight.type == bias.type, "a weight and a bias of different types");
  Sizes per_line = x.shape;
  std::fill(per_line.begin() + first, per_line.end(), 1);
  const auto statistic = [&](In handle) {
    return handle ? phase.output(handle, norm.centred ? x.type : ACL_FLOAT, per_line) : Tensor{};
  };
  const Tensor mean = statistic(norm.mean);
  const Tensor rstd = statistic(norm.rstd);
  const Tensor y = phase.output(out, x.type, x.shape);

  return phase.then([=] {
    const int64_t length = product(norm.shape);
    const Reals weights = norm.weight ? load<double>(weight) : Reals(length, 1);
    const Reals biases = norm.bias ? load<double>(bias) : Reals(length, 0);
    Reals values = load<double>(x);
    Reals means(product(per_line));
    Reals scales(means.size());
    for_each_line(values, length, [&](std::span<double> line, int64_t i) {
      const auto size = static_cast<double>(length);
      means[i] = norm.centred ? std::accumulate(line.begin(), line.end(), 0.0) / size : 0;
      for (double &value : line) value -= means[i];
      scales[i] = 1 / std::sqrt(std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / size + norm.epsilon);
      for (int64_t j = 0; j < length; ++j) line[j] = line[j] * scales[i] * weights[j] + biases[j];
    });
    store(y, values);
    if (norm.mean) store(mean, means);
    if (norm.rstd) store(rstd, scales);
  });
}

aclnnStatus RmsNorm(Phase &phase, In self, In gamma, double epsilon, In out, In rstd) {
  expect(rstd, ACLNN_ERR_PARAM_NULLPTR, "no rstd");
  require(count(look_up(gamma)) > 0, "an empty gamma");
  return normalise(phase, self, out, {look_up(gamma).shape, gamma, nullptr, epsilon, false, nullptr, rstd});
}

aclnnStatus LayerNorm(Phase &phase, In self, const aclIntArray *shape, In weight, In bias, double epsilon, In out,
                      In mean, In rstd) {
  return normalise(phase, self, out, {phase.read(shape), weight, bias, epsilon, true, mean, rstd});
}

// NaN is above every number. Unless it is asked to be stable, it reverses equal elements.
aclnnStatus Sort(Phase &phase, In self, bool stable, int64_t axis, bool descending, In values, In places) {
  const Tensor x = phase.input(self, kFloats | bit(ACL_INT32));
  const int64_t at = axis_of(x, axis);
  require(x.type != ACL_BF16 || x.shape[at] != 1, "an axis of one bf16");
  const Tensor sorted = with_last(phase.output(values, x.type, x.shape), at);
  const Tensor order = with_last(phase.output(places, ACL_INT64, x.shape), at);
  return phase.then([=, lines = with_last(x, at)] {
    Reals keys = load<double>(lines);
    Integers all(keys.size());
    Integers from = offsets(lines);
    const Integers unsorted = from;
    for_each_line(keys, x.shape[at], [&](std::span<double> line, int64_t i) {
      const int64_t start = i * std::ssize(line);
      const std::span<int64_t> own = std::span(all).subspan(start, line.size());
      const auto below = [&](int64_t a, int64_t b) { return !std::isnan(line[a]) && !(line[a] >= line[b]); };
      std::iota(own.begin(), own.end(), 0);
      std::sort(own.begin(), own.end(), [&](int64_t a, int64_t b) {
        return below(a, b) ? !descending : below(b, a) ? descending : stable ? a < b : b < a;
      });
      for (int64_t j = 0; j < std::ssize(own); ++j) from[start + j] = unsorted[start + own[j]];
    });
    move(sorted, offsets(sorted), lines, from);
    store(order, all);
  });
}

aclnnStatus SearchSorted(Phase &phase, In sorted, In self, bool as_int32, bool right, In sorter, In out) {
  require(!sorter, "a sorter, which the double does not have");
  const Tensor rows = phase.input(sorted, kNumbers & ~bit(ACL_BF16) & ~bit(ACL_DOUBLE));  // As in CANN 8.1.
  const Tensor x = phase.input(self, bit(rows.type));
  require(rank(rows) == 1 || (rank(rows) > 1 && rank(x) == rank(rows) &&
                              std::equal(x.shape.begin(), x.shape.end() - 1, rows.shape.begin())),
          "rows that do not match the values'");
  const Tensor y = phase.output(out, as_int32 ? ACL_INT32 : ACL_INT64, x.shape);
  const auto search = [=]<class Value>(Value) {
    const std::vector<Value> all = load<Value>(rows);
    const std::vector<Value> wanted = load<Value>(x);
    const int64_t length = rows.shape.back();
    Integers places(wanted.size());
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      const auto row = all.begin() + (rank(rows) == 1 ? 0 : i / x.shape.back() * length);
      places[i] =
          (right ? std::upper_bound(row, row + length, wanted[i]) : std::lower_bound(row, row + length, wanted[i])) -
          row;
    }
    store(y, places);
  };
  return phase.then([=] { is_float(x.type) ? search(0.0) : search(int64_t{0}); });
}
