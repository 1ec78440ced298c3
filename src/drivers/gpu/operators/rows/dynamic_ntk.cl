// `ends` has the running sums of the sequences' lengths. It is absent if all tokens can be treated alike.
#include "teams.cl"
#include "wide.cl"

DEFINE_FOLD(latest, i64, greater)

// A group finds the largest position of one sequence.
DEVICE void find_last_positions(Work work, Tensor found, Tensor positions, Tensor ends, i64 tokens) {
  // Lengths are checked only later.
  const i64 first = work.group > 0 ? lesser(greater(load_integer(ends, work.group - 1), 0), tokens) : 0;
  const i64 end = present(ends) ? lesser(load_integer(ends, work.group), tokens) : tokens;
  i64 last = -1;
  for (i64 token = first + work.lane; token < end; token += LANES) {
    last = greater(last, load_integer(positions, at1(positions, token)));
  }
  last = group_latest(work, last);
  if (work.lane == 0) store_integer(found, work.group, last);
}

DEVICE i64 sequence_of(Tensor ends, i64 sequences, i64 token) {
  i64 low = 0, high = present(ends) ? sequences - 1 : 0;
  while (low < high) {
    const i64 middle = (low + high) / 2;
    if (load_integer(ends, middle) > token) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// Each lane has one angle. If there are `lengths`, one more group checks those meanwhile. Without `inv_freq`, the
// base-2 logarithm of the frequency falls by `slope` from each pair to the next.
DEVICE void rope_tables(Work work, Tensor cosines, Tensor sines, Tensor positions, Tensor lengths, Tensor inv_freq,
                        Tensor ends, Tensor last_positions, i64 tokens, i64 sequences, i64 pairs, u64 slope, u64 factor,
                        i64 max_position, Check bad_length, Check bad_total) {
  const i64 token = item_of(work) / pairs, pair = item_of(work) - token * pairs;
  if (token < tokens) {
    const i64 position = load_integer(positions, at1(positions, token)), sequence = sequence_of(ends, sequences, token);
    float frequency;
    if (present(inv_freq)) {
      frequency = load(inv_freq, at2(inv_freq, sequence, pair));
    } else {
      Wide fall = wide_argument(slope);
      const i64 last = present(last_positions) ? load_integer(last_positions, sequence) : -1;
      if (last >= max_position && pairs > 1) {
        const Wide excess = ((Wide)(last - max_position) + 1) / (Wide)max_position;
        fall += log2(wide_argument(factor) * excess + 1) / (Wide)(pairs - 1);
      }
      frequency = (float)exp2(-fall * (Wide)pair);
    }
    const float angle = (float)position * frequency;
    store(cosines, at2(cosines, token, pair), cos(angle));
    store(sines, at2(sines, token, pair), sin(angle));
  }

  const bool checks = work.group * LANES >= tokens * pairs;
  i64 total = 0;
  for (i64 sequence = work.lane; checks && sequence < sequences; sequence += LANES) {
    const i64 length = load_integer(lengths, at1(lengths, sequence));
    if (length < 0 || length > tokens) {
      fault(bad_length, length, sequence);
    } else {
      total = lesser(total + length, (i64)1 << 54);
    }
  }
  total = group_total(work, total);
  if (checks && work.lane == 0 && total != tokens) fault(bad_total, total, 0);
}
