// Queries and keys are [batch, sequence, heads, size], and positions are [batch, sequence].
#include "octets.cl"

DEVICE Tensor either(bool second, Tensor a, Tensor b) {
  // Field by field, so that what the two have in common stays a constant.
  const Tensor chosen = {second ? b.data : a.data,
                         second ? b.dtype : a.dtype,
                         {second ? b.stride[0] : a.stride[0], second ? b.stride[1] : a.stride[1],
                          second ? b.stride[2] : a.stride[2], second ? b.stride[3] : a.stride[3]}};
  return chosen;
}

// Each lane reads two octets of a head and then writes them, so it works in place. A head's first lanes have eight
// pairs each, in sections of `section` pairs, and the rest have 16 channels to copy.
DEVICE void rope(Work work, i64 items, Tensor q_out, Tensor k_out, Tensor q, Tensor k, Tensor cosines, Tensor sines,
                 Tensor positions, i64 table_rows, i64 sequence, i64 q_heads, i64 heads, i64 size, i64 section,
                 i64 sections, bool interleaved, Check check) {
  if (item_of(work) >= items) return;
  const i64 in_section = divide_up(section, 8), rotating = sections * in_section, rotated = 2 * sections * section;
  const i64 in_head = rotating + divide_up(size - rotated, 16);
  const i64 slot = item_of(work) / in_head, piece = item_of(work) - slot * in_head;
  const i64 token = slot / heads, head = slot - token * heads;
  const i64 batch = token < sequence ? 0 : token / sequence, place = token - batch * sequence;

  const bool rotates = piece < rotating;
  const i64 part = rotates && sections > 1 ? piece / greater(in_section, 1) : 0, pair = 8 * (piece - part * in_section);
  const int pairs = rotates ? (int)lesser(section - pair, 8) : 0;
  const bool halves = rotates && !interleaved;
  const i64 first = rotates ? 2 * part * section + (halves ? pair : 2 * pair) : rotated + 16 * (piece - rotating);
  const i64 second = first + (halves ? section : 8);
  const int first_count = halves ? pairs : rotates ? 2 * pairs : (int)lesser(size - first, 16);
  const int second_count = halves ? pairs : first_count - 8;

  const bool is_key = present(k) && head >= q_heads;
  const Tensor x = either(is_key, q, k), y = either(is_key, q_out, k_out);
  const i64 own_head = is_key ? head - q_heads : head;
  const Octet firsts = fetch8(x, at4(x, batch, place, own_head, first), x.stride[3], first_count);
  const Octet seconds = fetch8(x, at4(x, batch, place, own_head, second), x.stride[3], second_count);
  const i64 position = present(positions) ? load_integer(positions, at2(positions, batch, place)) : place;
  if (position < 0 || position >= table_rows) {
    fault(check, table_rows, position);
    return;
  }
  const Octet cosine = fetch8(cosines, at2(cosines, position, part * section + pair), cosines.stride[1], pairs);
  const Octet sine = fetch8(sines, at2(sines, position, part * section + pair), sines.stride[1], pairs);

  float values[16];
  EACH for (int i = 0; i < 8; ++i) {
    values[i] = value_in(&firsts, x.dtype, i);
    values[i + 8] = value_in(&seconds, x.dtype, i);
  }
  EACH for (int i = 0; i < 8; ++i) {
    if (!rotates) break;
    const float c = value_in(&cosine, cosines.dtype, i), s = value_in(&sine, sines.dtype, i);
    const float a = interleaved ? values[2 * i] : values[i], b = interleaved ? values[2 * i + 1] : values[i + 8];
    const float new_a = a * c - b * s, new_b = b * c + a * s;
    if (interleaved) {
      values[2 * i] = new_a;
      values[2 * i + 1] = new_b;
    } else {
      values[i] = new_a;
      values[i + 8] = new_b;
    }
  }
  put8(y, at4(y, batch, place, own_head, first), y.stride[3], first_count, values);
  put8(y, at4(y, batch, place, own_head, second), y.stride[3], second_count, values + 8);
}
