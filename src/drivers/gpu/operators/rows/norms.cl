// layer_norm and rms_norm, of tensors that are [rows, length].
//
// The kernel summarises its part of x, or else the `given` summaries of its row, of which each lane takes one. Then it
// writes that summary to `found`, or else the largest magnitude of its results to `found_peaks`, or else the results.
// Each given summary covers `given_span` elements, and the group's own covers `span`.
#include "coding.cl"
#include "held_rows.cl"

// Of some of a row. The mean is shift + correction, which keeps a small spread accurate beside a large mean. Without
// centring it is taken to be 0.
typedef struct {
  float shift;
  float correction;
  float squares;  // About the mean.
} Summary;

APART float total_of(int octets, float values[][8]) {
  float total = 0.0f;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k < octets) total += sum_of_eight(values[k]);
  }
  return total;
}

// Sums the values' distances from `shift` into `gaps`, and gives the sum of their squares.
APART float spread_of(Share share, int octets, float values[][8], bool centred, float shift, float* gaps) {
  float squares = 0.0f;
  *gaps = 0.0f;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    float gap[8], square[8];
    EACH for (int i = 0; i < 8; ++i) {
      gap[i] = !centred || i < count_of(share, k) ? values[k][i] - shift : 0.0f;
      square[i] = gap[i] * gap[i];
    }
    *gaps += sum_of_eight(gap);
    squares += sum_of_eight(square);
  }
  return squares;
}

// `others` summarises `other_count` elements, and stands in for the values if `joins`.
DEVICE void summarise(Work work, Share share, int octets, float values[][8], bool joins, Summary others,
                      float other_count, float count, bool centred, Summary* summary) {
  const int mean_width = centred ? share.width : 1;
  const float total =
      over_row(work, ROW_SUM, mean_width, joins ? others.shift * other_count : total_of(octets, values));
  const float shift = centred ? total / count : 0.0f;

  float gaps;
  float squares = spread_of(share, octets, values, centred, shift, &gaps);
  if (joins) {
    const float gap = other_count > 0.0f ? others.shift - shift + others.correction : 0.0f;
    gaps = gap * other_count;
    squares = fma(gaps, gap, others.squares);
  }
  gaps = over_row(work, ROW_SUM, mean_width, gaps);
  squares = over_row(work, ROW_SUM, share.width, squares);
  summary->shift = shift;
  summary->correction = centred ? gaps / count : 0.0f;
  summary->squares = centred ? larger(squares - gaps * summary->correction, 0.0f) : squares;
}

// How many of a row's elements the `index`th summary covers.
DEVICE i64 covered(i64 length, i64 span, i64 index) { return greater(lesser(span, length - index * span), 0); }

// x + residual_scale·residual, rounded to the type of x, which also goes to `sum`.
APART void read_rows(Share share, int octets, Tensor x, Tensor residual, float residual_scale, Tensor sum,
                     float values[][8]) {
  Octet fetched[MOST_OCTETS], residuals[MOST_OCTETS];
  fetch_share(share, octets, x, at1(x, share.row), x.stride[1], fetched);
  fetch_share(share, octets, residual, at1(residual, share.row), residual.stride[1], residuals);
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    EACH for (int i = 0; i < 8; ++i) {
      values[k][i] = value_in(&fetched[k], x.dtype, i);
      if (!present(residual)) continue;
      values[k][i] = rounded_to(x.dtype, fma(value_in(&residuals[k], x.dtype, i), residual_scale, values[k][i]));
    }
    if (!present(sum) || count_of(share, k) <= 0) continue;
    put8(sum, at2(sum, share.row, column_of(share, k)), sum.stride[1], count_of(share, k), values[k]);
  }
}

// Turns the values into results, and gives the largest magnitude among those.
APART float apply_terms(Share share, int octets, Summary row, float gain, const Octet* weights, int weight_dtype,
                        float weight_offset, const Octet* biases, int bias_dtype, float values[][8]) {
  float peak = 0.0f;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    EACH for (int i = 0; i < 8; ++i) {
      float value = (values[k][i] - row.shift - row.correction) * gain;
      if (weight_dtype != ABSENT) value *= value_in(&weights[k], weight_dtype, i) + weight_offset;
      if (bias_dtype != ABSENT) value += value_in(&biases[k], bias_dtype, i);
      if (i < count_of(share, k)) peak = larger(peak, fabs(value));
      values[k][i] = value;
    }
  }
  return peak;
}

BULKY void write_codes(Tensor y, Tensor out_scale, Tensor out_zero, float row_scale, i64 row, i64 column, int left,
                       Floats floats) {
  const Octet scales = fetch8(out_scale, at2(out_scale, row, column), out_scale.stride[1], left);
  const u64 zeros =
      present(out_zero) ? load_codes(out_zero, at2(out_zero, row, column), out_zero.stride[1], left, 8) : 0;
  u64 codes = 0;
  EACH for (int i = 0; i < 8; ++i) {
    const float step = present(out_scale) ? value_in(&scales, out_scale.dtype, i) : row_scale;
    codes |= packed_code(floats.at[i], step, code_in(zeros, 8, i), 8, i);
  }
  store_codes(y, at2(y, row, column), y.stride[1], left, 8, codes);
}

APART void write_rows(Share share, int octets, Tensor y, Tensor out_scale, Tensor out_zero, float row_scale,
                      float values[][8]) {
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    const i64 column = column_of(share, k);
    const int left = count_of(share, k);
    if (k >= octets || left <= 0) break;
    if (y.dtype != I8) {
      put8(y, at2(y, share.row, column), y.stride[1], left, values[k]);
      continue;
    }
    Floats floats;
    UNROLL for (int i = 0; i < 8; ++i) floats.at[i] = values[k][i];
    write_codes(y, out_scale, out_zero, row_scale, share.row, column, left, floats);
  }
}

DEVICE void norm_rows(Work work, i64 rows, i64 length, i64 parts, int width, int octets, Tensor y, Tensor sum,
                      Tensor scale, Tensor x, Tensor residual, Tensor weight, Tensor bias, Tensor out_scale,
                      Tensor out_zero, Tensor found, Tensor given, i64 span, i64 given_span, Tensor found_peaks,
                      Tensor given_peak, bool centred, bool dynamic, bool terms_are_constant, float epsilon,
                      float residual_scale, float weight_offset) {
  const Share share = share_of(work, rows, length, parts, width);
  Octet weights[MOST_OCTETS], biases[MOST_OCTETS];
  if (!terms_are_constant) await_earlier();
  fetch_share(share, octets, weight, 0, weight.stride[0], weights);
  fetch_share(share, octets, bias, 0, bias.stride[0], biases);
  if (terms_are_constant) await_earlier();

  const i64 own = present(found) ? share.part : 0, other = own * LANES + share.lane;
  const i64 other_count = present(given) ? covered(length, given_span, other) : 0;
  Summary others = {0.0f, 0.0f, 0.0f};
  if (other_count > 0) {
    others.shift = load(given, at3(given, share.row, other, 0));
    others.correction = load(given, at3(given, share.row, other, 1));
    others.squares = load(given, at3(given, share.row, other, 2));
  }

  float values[MOST_OCTETS][8];
  read_rows(share, octets, x, residual, residual_scale, sum, values);
  const float count = (float)covered(length, span, own);
  Summary row;
  summarise(work, share, octets, values, present(given), others, (float)other_count, count, centred, &row);
  if (present(found) && leads(share)) {
    store(found, at3(found, share.row, own, 0), row.shift);
    store(found, at3(found, share.row, own, 1), row.correction);
    store(found, at3(found, share.row, own, 2), row.squares);
  }

  const float gain = 1.0f / sqrt(row.squares / count + epsilon);
  float peak = apply_terms(share, octets, row, gain, weights, weight.dtype, weight_offset, biases, bias.dtype, values);
  peak = over_row(work, ROW_MAX, dynamic ? width : 1, peak);
  if (present(found_peaks) && leads(share)) store(found_peaks, at3(found_peaks, share.row, 0, share.part), peak);
  if (!present(y) || !share.has_row) return;

  const float row_scale = scale_for(load_or(given_peak, at1(given_peak, share.row), peak), top_code(8));
  if (present(scale) && leads(share) && share.part == 0) store(scale, at1(scale, share.row), row_scale);
  write_rows(share, octets, y, out_scale, out_zero, row_scale, values);
}
