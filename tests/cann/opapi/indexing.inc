// Operators that pick elements, and the matrix product.

// Where each element of `shape` is in `x`, if `index` says where it is on one axis. A bad index is a fault.
Integers indexed(const Tensor &x, const Sizes &shape, int64_t axis, const Integers &index) {
  Integers places = offsets(shape, resized(x.strides, axis, 0));
  for (size_t i = 0; i < places.size(); ++i) {
    expect(index[i] >= 0 && index[i] < x.shape[axis], ACL_ERROR_RT_AICORE_EXCEPTION, "an index out of range");
    places[i] += index[i] * x.strides[axis];
  }
  return places;
}

// The same, for whole slices.
Integers sliced(const Tensor &x, int64_t axis, const Tensor &index) {
  const Sizes shape = resized(x.shape, axis, count(index));
  const Integers list = load<int64_t>(index);
  Integers each = coordinates(shape, axis);
  for (int64_t &place : each) place = list[place];
  return indexed(x, shape, axis, each);
}

Tensor index_list(Phase &phase, In index) {
  Tensor list = phase.input(index, kIndices);
  require(rank(list) <= 1, "an index with more than one axis");
  return list;
}

aclnnStatus IndexSelect(Phase &phase, In self, int64_t axis, In index, In out) {
  const Tensor x = phase.input(self, kAny);
  const int64_t at = axis_of(x, axis);
  const Tensor list = index_list(phase, index);
  require(is_contiguous(list), "an index that is not contiguous");
  const Tensor y = phase.output(out, x.type, resized(x.shape, at, count(list)), Phase::Strides::contiguous);
  return phase.then([=] { move(y, offsets(y), x, sliced(x, at, list)); });
}

aclnnStatus Gather(Phase &phase, In self, int64_t axis, In index, In out) {
  const Tensor x = phase.input(self, kAny);
  const int64_t at = axis_of(x, axis);
  const Tensor places = phase.input(index, kIndices);
  require(rank(places) == rank(x), "an index of another rank");
  for (int64_t i = 0; i < rank(x); ++i) require(i == at || places.shape[i] <= x.shape[i], "an index that is too large");
  const Tensor y = phase.output(out, x.type, places.shape);
  return phase.then([=] { move(y, offsets(y), x, indexed(x, y.shape, at, load<int64_t>(places))); });
}

// CANN writes duplicates in no order. Here the first stays, which a caller that counts on the last will notice.
aclnnStatus InplaceIndexCopy(Phase &phase, In self, int64_t axis, In index, In source) {
  const Tensor list = index_list(phase, index);
  const Tensor slices = phase.input(source, kAny);
  const Tensor y = phase.output(self, slices.type, look_up(self).shape);
  const int64_t at = axis_of(y, axis);
  require(slices.shape == resized(y.shape, at, count(list)), "a source of the wrong shape");
  return phase.then([=] {
    const Integers to = sliced(y, at, list);
    const Integers from = offsets(slices);
    move(y, {to.rbegin(), to.rend()}, slices, {from.rbegin(), from.rend()});
  });
}

aclnnStatus IndexAdd(Phase &phase, In self, int64_t axis, In index, In source, const aclScalar *alpha, In out) {
  const Tensor x = phase.input(self, kAny);
  const int64_t at = axis_of(x, axis);
  const Tensor list = index_list(phase, index);
  const Tensor slices = phase.input(source, bit(x.type));
  require(slices.shape == resized(x.shape, at, count(list)), "a source of the wrong shape");
  require(is_contiguous(slices), "a source that is not contiguous");
  require(phase.read(alpha).real == 1, "an alpha other than 1, which the double does not have");
  const Tensor y = phase.output(out, x.type, x.shape);
  return phase.then([=] {
    Tensor dense = x;
    for (int64_t i = rank(x) - 1, stride = 1; i >= 0; stride *= x.shape[i--]) dense.strides[i] = stride;
    const Integers to = sliced(dense, at, list);
    const auto add = [&]<class Value>(Value (*sum)(Value, Value)) {
      std::vector<Value> values = load<Value>(x);
      const std::vector<Value> terms = load<Value>(slices);
      for (size_t i = 0; i < to.size(); ++i) values[to[i]] = sum(values[to[i]], terms[i]);
      store(y, values);
      if (is_contiguous(x)) store(x, values);  // CANN adds in place, and then copies.
    };
    is_float(x.type) ? add(real_sum) : add(wrapping_sum);
  });
}

aclnnStatus Flip(Phase &phase, In self, const aclIntArray *axes, In out) {
  const Tensor x = phase.input(self, kAny);
  Sizes strides = x.strides;
  int64_t start = 0;
  for (const int64_t given : phase.read(axes)) {
    const int64_t axis = axis_of(x, given);
    require(strides[axis] >= 0, "an axis that is named twice");
    start += (x.shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  const Tensor y = phase.output(out, x.type, x.shape, Phase::Strides::contiguous);
  return phase.then([=] {
    Integers from = offsets(x.shape, strides);
    for (int64_t &place : from) place += start;
    move(y, offsets(y), x, from);
  });
}

// The rows of a stack of matrices as f32. `copy` holds them unless they lie so already.
const float *rows_of(const Tensor &x, std::vector<float> &copy) {
  if (x.type == ACL_FLOAT && is_contiguous(x)) return reinterpret_cast<const float *>(bytes_of(x));
  const Reals values = load<double>(x);
  copy.assign(values.begin(), values.end());
  return copy.data();
}

aclnnStatus Matmul(Phase &phase, In self, In other, In out, int8_t math) {
  require(math == 0, "a cubeMathType other than KEEP_DTYPE, which the double does not have");
  const Tensor a = phase.input(self, kFloats);
  const Tensor b = phase.input(other, bit(a.type));
  require(rank(a) >= 2 && rank(b) >= 2 && rank(a) <= 6 && rank(b) <= 6, "a matrix of too few or too many axes");
  const int64_t rows = a.shape[rank(a) - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.back();
  require(b.shape[rank(b) - 2] == depth, "matrices that do not fit together");
  const Sizes batch = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto stack = [&](int64_t height, int64_t width) {
    Sizes shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  const Tensor y = phase.output(out, a.type, stack(rows, columns), Phase::Strides::contiguous);
  const Tensor left = stretched(a, stack(rows, depth));
  const Tensor right = with_last(stretched(b, stack(depth, columns)), rank(y) - 2);
  return phase.then([=] {
    std::vector<float> copies[2];
    const float *const x = rows_of(left, copies[0]);
    const float *const w = rows_of(right, copies[1]);
    Reals sums(count(y));
    for (int64_t i = 0; i < product(batch); ++i) {
      multiply(&sums[i * rows * columns], x + i * rows * depth, w + i * columns * depth, rows, columns, depth);
    }
    store(y, sums);
  });
}
