// x and y are [outer, inner, length]. A summary is of some of a row: its largest value, and the sum of exp(x − that).
//
// The kernel summarises its part of x, or else the `given` summaries of its row, of which each lane takes one. Then it
// writes y, or else that summary to `found`.
#include "exponential.cl"
#include "held_rows.cl"

// Gives the largest.
APART float unpack_scores(Share share, int octets, const Octet* fetched, int dtype, float values[][8]) {
  float largest = -INFINITY;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    EACH for (int i = 0; i < 8; ++i) {
      values[k][i] = i < count_of(share, k) ? value_in(&fetched[k], dtype, i) : -INFINITY;
      largest = fmax(largest, values[k][i]);
    }
  }
  return largest;
}

// Gives the sum of the powers, and leaves those or their logarithms.
APART float exponentiate(int octets, float shift, bool gives_log, float values[][8]) {
  float sum = 0.0f;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    float powers[8];
    EACH for (int i = 0; i < 8; ++i) {
      powers[i] = exp_of_negative(values[k][i] - shift);
      values[k][i] = gives_log ? values[k][i] - shift : powers[i];
    }
    sum += sum_of_eight(powers);
  }
  return sum;
}

APART void write_probabilities(Share share, int octets, Tensor y, i64 start, float sum, bool gives_log,
                               float values[][8]) {
  if (sum == 0.0f) sum = 1.0f;  // Everything is masked, and stays so.
  const float term = gives_log ? log(sum) : 1.0f / sum;
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets || count_of(share, k) <= 0) break;
    EACH for (int i = 0; i < 8; ++i) values[k][i] = gives_log ? values[k][i] - term : values[k][i] * term;
    put8(y, start + column_of(share, k) * y.stride[2], y.stride[2], count_of(share, k), values[k]);
  }
}

DEVICE void softmax(Work work, i64 rows, i64 length, i64 parts, int width, int octets, Tensor y, Tensor x, i64 inners,
                    Tensor found, Tensor given, i64 givens, bool gives_log) {
  const Share share = share_of(work, rows, length, parts, width);
  const i64 outer = inners == 1 ? share.row : share.row / inners, inner = share.row - outer * inners;
  Octet fetched[MOST_OCTETS];
  fetch_share(share, octets, x, at2(x, outer, inner), x.stride[2], fetched);
  const i64 summary = (present(y) ? 0 : share.part * LANES) + share.lane;
  const bool has_summary = present(given) && summary < givens;
  const float given_largest = has_summary ? load(given, at3(given, share.row, summary, 0)) : -INFINITY;
  const float given_sum = has_summary ? load(given, at3(given, share.row, summary, 1)) : 0.0f;

  float values[MOST_OCTETS][8];
  float largest = unpack_scores(share, octets, fetched, x.dtype, values);
  largest = over_row(work, ROW_MAX, width, present(given) ? given_largest : largest);
  const float shift = largest == -INFINITY ? 0.0f : largest;

  float sum = exponentiate(octets, shift, gives_log, values);
  sum = over_row(work, ROW_SUM, width, present(given) ? given_sum * exp_of_negative(given_largest - shift) : sum);

  if (present(found)) {
    if (leads(share)) {
      store(found, at3(found, share.row, share.part, 0), largest);
      store(found, at3(found, share.row, share.part, 1), sum);
    }
    return;
  }
  write_probabilities(share, octets, y, at2(y, outer, inner), sum, gives_log, values);
}
