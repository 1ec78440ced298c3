// What comes before and after a call of cuBLASLt. Each lane has eight neighbours in a row of a stack of matrices.
#include "matrices.cl"

typedef struct {
  i64 matrix, row, column;
  i64 count;  // How many elements are left in the row, or 0 beyond the last.
} Eight;

DEVICE Eight eight_of(Work work, i64 matrices, i64 rows, i64 columns) {
  const i64 eights = divide_up(columns, 8), line = item_of(work) / eights, matrix = line < rows ? 0 : line / rows;
  const i64 column = (item_of(work) - line * eights) * 8;
  const Eight eight = {matrix, line - matrix * rows, column, matrix < matrices ? columns - column : 0};
  return eight;
}

DEVICE void load_eight(Tensor t, Eight at, i64 rows_down, float* values) {
  load8(t, at4(t, 0, at.matrix, at.row + rows_down, at.column), t.stride[3], at.count, values);
}
DEVICE void store_eight(Tensor t, Eight at, i64 rows_down, const float* values) {
  store8(t, at4(t, 0, at.matrix, at.row + rows_down, at.column), t.stride[3], at.count, values);
}

DEVICE bool is_finite(float value) { return fabs(value) < INFINITY; }

// With more than one term, the target is bf16 and has that many times the rows: the first bits of each value, then the
// next, and so on. Three hold all of an f32.
DEVICE void convert_matrices(Work work, Tensor target, Tensor source, i64 matrices, i64 rows, i64 columns, int terms) {
  const Eight at = eight_of(work, matrices, rows, columns);
  if (at.count == 0) return;
  float rest[8];
  load_eight(source, at, 0, rest);
  UNROLL for (int term = 0; term < terms; ++term) {
    float part[8];
    UNROLL for (int i = 0; i < 8; ++i) {
      const bool splits = terms > 1 && is_finite(rest[i]);
      part[i] = splits ? as_float(as_uint(rest[i]) & 0xFFFF0000u) : rest[i];
      rest[i] = splits ? rest[i] - part[i] : 0.0f;
    }
    store_eight(target, at, term * rows, part);
  }
}

// The target starts at the codes' column `skipped`.
DEVICE void widen_codes(Work work, Tensor target, Tensor codes, Tensor scale, Tensor zero, i64 rows, i64 columns,
                        i64 skipped, i64 group_depth, bool groups_hold_eights) {
  const Eight at = eight_of(work, 1, rows, columns);
  if (at.count == 0) return;
  GLOBAL const u8* const line = codes.data + at.row * codes.stride[2];
  const i64 first = skipped + at.column;
  float values[8];
  if (groups_hold_eights && has_steps(codes, first)) {
    const i64 group = first / group_depth;
    const float origin = code_origin(codes.dtype, load_or(zero, at_cell(zero, at.row, group), 0.0f));
    const float factor = load(scale, at_cell(scale, at.row, group));
    read_step(codes.dtype, line + first / 8 * bytes_in_step(codes.dtype), origin, values);
    UNROLL for (int i = 0; i < 8; ++i) values[i] *= factor;
  } else {
    UNROLL for (int i = 0; i < 8; ++i) {
      const i64 k = first + lesser(i, at.count - 1), group = k / group_depth;
      const float origin = code_origin(codes.dtype, load_or(zero, at_cell(zero, at.row, group), 0.0f));
      values[i] = read_one(codes, line, k, origin) * load(scale, at_cell(scale, at.row, group));
    }
  }
  store_eight(target, at, 0, values);
}

DEVICE void add_eight(Tensor t, Eight at, float* values) {
  if (!present(t)) return;
  float addend[8];
  load_eight(t, at, 0, addend);
  UNROLL for (int i = 0; i < 8; ++i) values[i] += addend[i];
}

// `sums` has rows for each term of x.
DEVICE void finish_sums(Work work, Tensor y, Tensor sums, Tensor bias, Tensor residual, i64 matrices, i64 rows,
                        i64 columns, int terms) {
  const Eight at = eight_of(work, matrices, rows, columns);
  if (at.count == 0) return;
  float values[8];
  UNROLL for (int term = terms - 1; term >= 0; --term) {
    float larger[8];
    load_eight(sums, at, term * rows, larger);
    // An infinite weight makes NaN of a later term that is 0.
    UNROLL for (int i = 0; i < 8; ++i) values[i] =
        term + 1 < terms && is_finite(larger[i]) ? values[i] + larger[i] : larger[i];
  }
  add_eight(bias, at, values);
  add_eight(residual, at, values);
  store_eight(y, at, 0, values);
}
