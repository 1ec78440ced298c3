// The end of linear_parallel: y = sums + bias + residual. `sums` is dense.
DEVICE void finish_sums(Work work, Tensor sums, Tensor bias, Tensor residual, Tensor y, i64 count, i64 columns) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 row = item / columns, column = item - row * columns;
  float value = ((GLOBAL const float*)sums.data)[item];
  if (present(bias)) value += load(bias, at1(bias, column));
  if (present(residual)) value += load(residual, at2(residual, row, column));
  store(y, at2(y, row, column), value);
}
