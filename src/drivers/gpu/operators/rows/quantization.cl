// quantize and dequantize.
#include "coding.cl"
#include "held_rows.cl"

// The scales and zeros of an octet. Both tensors are [rows, blocks].
APART void load_coding(Tensor scale, Tensor zero, i64 row, i64 column, int count, i64 block, float* scales,
                       float* zeros) {
  const i64 first = column / block;
  if (block % 8 == 0) {
    const float same_scale = load(scale, at2(scale, row, first)),
                same_zero = load_or(zero, at2(zero, row, first), 0.0f);
    UNROLL for (int i = 0; i < 8; ++i) {
      scales[i] = same_scale;
      zeros[i] = same_zero;
    }
    return;
  }
  i64 index = first, end = (first + 1) * block;
  EACH for (int i = 0; i < 8; ++i) {
    if (i < count && column + i == end) {
      ++index;
      end += block;
    }
    scales[i] = load(scale, at2(scale, row, index));
    zeros[i] = load_or(zero, at2(zero, row, index), 0.0f);
  }
}

// Either way, with scales that are given. `floats` and `q` are [rows, length], and each lane has an octet.
DEVICE void apply_scales(Work work, i64 items, i64 length, Tensor floats, Tensor q, Tensor scale, Tensor zero,
                         i64 block, int bits, bool decodes) {
  if (item_of(work) >= items) return;
  const i64 in_row = divide_up(length, 8), row = item_of(work) / in_row, octet = item_of(work) - row * in_row;
  const int count = (int)lesser(length - 8 * octet, 8);
  const i64 floats_at = at2(floats, row, 8 * octet), codes_at = at2(q, row, bits * octet);
  const Octet fetched = fetch8(floats, floats_at, floats.stride[1], decodes ? 0 : count);
  u64 codes = decodes ? load_codes(q, codes_at, q.stride[1], count, bits) : 0;
  float scales[8], zeros[8];
  load_coding(scale, zero, row, 8 * octet, count, block, scales, zeros);
  if (decodes) {
    float values[8];
    EACH for (int i = 0; i < 8; ++i) values[i] = (code_in(codes, bits, i) - zeros[i]) * scales[i];
    put8(floats, floats_at, floats.stride[1], count, values);
  } else {
    EACH for (int i = 0; i < 8; ++i) codes |=
        packed_code(value_in(&fetched, floats.dtype, i), scales[i], zeros[i], bits, i);
    store_codes(q, codes_at, q.stride[1], count, bits, codes);
  }
}

// Where a trial puts the peak: so many tenths past the lowest code or, for the last eight, past the highest.
DEVICE int overshoot_of(int trial) {
  if (trial == 31) return 8;
  if (trial >= 21 && trial < 24) return -12 - 2 * (trial - 21);
  const int nth = trial < 24 ? trial : trial - 24, tenths = (nth + 1) / 2 * (trial < 24 ? 1 : 2);
  return nth % 2 != 0 ? -tenths : tenths;
}

// A team has a block of x, which is [rows, blocks, length]. Each lane tries one way to round it, and fits the scale to
// those codes by least squares. `found` gets the best, or 0 where the peak is tiny, huge or NaN.
DEVICE void search_scales(Work work, Tensor found, Tensor x, i64 count, i64 blocks, i64 length, int bits) {
  const i64 index = item_of(work) / TEAM, start = at2(x, index / blocks, index % blocks);
  const int trial = work.lane % TEAM, elements = index < count ? (int)length : 0;
  float below = 0.0f, above = 0.0f;
  for (int i = trial; i < elements; i += TEAM) {
    const float value = load(x, start + i * x.stride[2]);
    below = larger(below, -value);
    above = larger(above, value);
  }
  below = over_row(work, ROW_MAX, TEAM, below);
  above = over_row(work, ROW_MAX, TEAM, above);
  const float peak = above < below ? -below : above, top = top_code(bits);

  // With 8 bits, clipping the peak never pays, and the gain is in finding a grid that happens to fit.
  const float past = (float)overshoot_of(trial) / (bits == 8 ? 5.0f : 10.0f);
  const float gain = (trial < 24 ? -top - 1.0f - past : top + past) / peak;
  float misses = 0.0f, crossed = 0.0f, squares = 0.0f;
  for (int i = 0; i < elements; ++i) {
    const float wanted = load(x, start + i * x.stride[2]) * gain;
    const float code = rint(fmin(fmax(wanted, -top - 1.0f), top)), miss = wanted - code;
    misses = fma(miss, miss, misses);
    crossed = fma(miss, code, crossed);
    squares = fma(code, code, squares);
  }
  const float stretch = crossed / squares, target = gain * peak;
  const bool ordinary = fabs(peak) > 7.9e-31f && fabs(peak) < 1.26e30f;
  const float merit = ordinary ? (stretch * crossed - misses) / (target * target) : 0.0f;
  const float best = over_row(work, ROW_MAX, TEAM, merit);
  const float as_good = best - fabs(best) / 8192.0f;  // As on the host, rounding must not choose among equals.
  const float earliest = -over_row(work, ROW_MAX, TEAM, merit < as_good ? -(float)TEAM : -(float)trial);
  if (index < count && trial == (int)earliest) store(found, index, ordinary ? (1.0f + stretch) / gain : 0.0f);
}

// `below` and `above` say how far a block reaches on each side of 0.
DEVICE float scale_of_range(float below, float above, int bits, bool symmetric) {
  const float top = top_code(bits);
  if (symmetric) return scale_for(larger(below, above), top);
  // Halves, because the whole range may pass the largest float.
  if (above + below < INFINITY) return scale_for(above + below, 2.0f * top + 1.0f);
  return scale_for(above / 2.0f + below / 2.0f, top + 0.5f);
}

// A symmetric range is all `above`, which is also what keeps NaN.
APART void widen_range(int octets, const Octet* fetched, int dtype, bool symmetric, float* below, float* above) {
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets) break;
    EACH for (int i = 0; i < 8; ++i) {
      const float value = value_in(&fetched[k], dtype, i);
      *below = fmax(*below, -value);
      *above = larger(*above, symmetric ? fabs(value) : value);
    }
  }
}

APART void write_block(Share share, int octets, const Octet* fetched, int dtype, float scale, float zero, int bits,
                       Tensor q, i64 start) {
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k >= octets || count_of(share, k) <= 0) break;
    u64 codes = 0;
    EACH for (int i = 0; i < 8; ++i) codes |= packed_code(value_in(&fetched[k], dtype, i), scale, zero, bits, i);
    store_codes(q, start + column_of(share, k) / 8 * bits * q.stride[2], q.stride[2], count_of(share, k), bits, codes);
  }
}

// Each block gets its own scale, and is one of the rows that lanes hold. x and q are [rows, blocks, length]. A block
// that is cut into parts comes with its `least` and `most`, which like `searched` are dense.
DEVICE void quantize_blocks(Work work, i64 count, i64 length, i64 parts, int width, int octets, Tensor q,
                            Tensor scale_out, Tensor zero_out, Tensor x, i64 blocks, Tensor least, Tensor most,
                            Tensor searched, int bits, bool symmetric, int scale_dtype) {
  const Share share = share_of(work, count, length, parts, width);
  const i64 row = blocks == 1 ? share.row : share.row / blocks, block = share.row - row * blocks;
  Octet fetched[MOST_OCTETS];
  fetch_share(share, octets, x, at2(x, row, block), x.stride[2], fetched);
  float below = 0.0f, above = 0.0f;
  widen_range(octets, fetched, x.dtype, symmetric, &below, &above);
  below = over_row(work, ROW_MAX, symmetric ? 1 : width, symmetric ? 0.0f : below);
  above = over_row(work, ROW_MAX, width, above);
  if (!share.has_row) return;
  if (present(least)) {
    below = larger(-load(least, share.row), 0.0f);
    above = larger(load(most, share.row), 0.0f);
  }

  float scale = load_or(searched, share.row, 0.0f);
  if (scale == 0.0f) scale = scale_of_range(below, above, bits, symmetric);
  const float least_f16 = 5.9604645e-8f, top = top_code(bits);
  if (scale_dtype == F16 && fabs(scale) < least_f16) scale = copysign(least_f16, scale);
  scale = rounded_to(scale_dtype, scale);
  const float under_zero = rint(below / scale);
  const float zero = symmetric || under_zero != under_zero ? 0.0f : fmin(under_zero - top - 1.0f, top);
  if (leads(share) && share.part == 0) {
    if (present(scale_out)) store(scale_out, at2(scale_out, row, block), scale);
    if (present(zero_out)) store_integer(zero_out, at2(zero_out, row, block), (int)zero);
  }
  write_block(share, octets, fetched, x.dtype, scale, zero, bits, q, at2(q, row, block));
}
