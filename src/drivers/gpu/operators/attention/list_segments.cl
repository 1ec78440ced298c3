// Each operator's way to list its segments. Bad lengths fail the command, and leave segments that are safe to follow.
#include "segments.cl"
#include "teams.cl"

DEVICE GLOBAL i64* put_segment(Tensor segments, i64 index, i64 first_token, i64 tokens, i64 keys, i64 source) {
  GLOBAL i64* const segment = segment_at(segments, index);
  segment[FIRST_TOKEN] = first_token;
  segment[SPAN] = segment[TOKENS] = tokens;
  segment[KEYS] = keys;
  segment[SOURCE] = source;
  segment[ORIGIN] = segment[BAND_KEYS] = segment[BAND] = segment[BAND_FIRST] = 0;
  return segment;
}

DEVICE i64 checked_length(Tensor lengths, i64 index, i64 most, Check check) {
  if (!present(lengths)) return most;
  const i64 length = load_integer(lengths, at1(lengths, index));
  if (length >= 0 && length <= most) return length;
  fault(check, length, index);
  return 0;
}

// The sum of the first item_of(work) of `count` lengths, each held to 0 .. `most`.
DEVICE i64 sum_before(Work work, Tensor lengths, i64 count, i64 most) {
  const i64 first = work.group * LANES;
  i64 sum = 0;
  for (i64 i = work.lane; i < lesser(first, count); i += LANES) {
    sum += within(load_integer(lengths, at1(lengths, i)), 0, most);
  }
  sum = group_total(work, sum);
  for (i64 i = first; i < lesser(item_of(work), count); ++i) {
    sum += within(load_integer(lengths, at1(lengths, i)), 0, most);
  }
  return sum;
}

// A lane for each sequence, and one more to check the sums. `tokens` and `keys` are all that there are if they are
// packed, and else the room that each sequence has.
DEVICE void list_sequences(Work work, Tensor segments, Tensor q_lens, Tensor kv_lens, i64 count, i64 tokens, i64 keys,
                           bool packed_tokens, bool packed_keys, i64 mask_tokens, i64 mask_keys, Check q_length,
                           Check q_sum, Check kv_length, Check kv_sum, Check mask_room) {
  const i64 index = item_of(work);
  const i64 tokens_before = sum_before(work, q_lens, packed_tokens ? count : 0, tokens);
  const i64 keys_before = sum_before(work, kv_lens, packed_keys ? count : 0, keys);
  if (index == count && packed_tokens && tokens_before != tokens) fault(q_sum, tokens_before, 0);
  if (index == count && packed_keys && keys_before != keys) fault(kv_sum, keys_before, 0);
  if (index >= count) return;

  const i64 first_token = packed_tokens ? lesser(tokens_before, tokens) : index * tokens;
  const i64 first_key = lesser(keys_before, keys);
  const i64 own_tokens = checked_length(q_lens, index, packed_tokens ? tokens - first_token : tokens, q_length);
  i64 own_keys = checked_length(kv_lens, index, keys - first_key, kv_length);
  if (own_tokens > 0 && (own_tokens > mask_tokens || own_keys > mask_keys)) {
    fault(mask_room, own_tokens, own_keys);
    own_keys = 0;
  }
  GLOBAL i64* const segment = put_segment(segments, index, first_token, own_tokens, own_keys, packed_keys ? 0 : index);
  segment[ORIGIN] = first_key;
  if (!packed_tokens) segment[SPAN] = tokens;
}

// Each block of each tile, and then the text. Hidden keys are not among a segment's, so they are never read.
DEVICE void list_blocks(Work work, Tensor segments, i64 count, i64 tokens, i64 keys, i64 tile_len, i64 q_tiles,
                        i64 kv_tiles, i64 pre_tokens, i64 next_tokens, i64 block) {
  const i64 index = item_of(work);
  if (index >= count) return;
  const i64 tile_blocks = divide_up(tile_len, block);
  const i64 sequence = index / (q_tiles * tile_blocks + 1), place = index % (q_tiles * tile_blocks + 1);
  const i64 tile = place / tile_blocks, first = place % tile_blocks * block;
  const i64 first_token = sequence * tokens + tile * tile_len + first;
  if (tile == q_tiles) {
    put_segment(segments, index, first_token, tokens - q_tiles * tile_len, keys, sequence);
    return;
  }
  const i64 band_end = lesser(first + next_tokens, tile_len);
  const i64 band = band_end - within(first + block - pre_tokens, 0, band_end);
  const i64 hidden = kv_tiles * (tile_len - band);
  GLOBAL i64* const segment =
      put_segment(segments, index, first_token, lesser(block, tile_len - first), keys - hidden, sequence);
  segment[ORIGIN] = hidden;
  segment[BAND_KEYS] = kv_tiles * band;
  segment[BAND] = band;
  segment[BAND_FIRST] = band_end - band;
}

// Sorts the sequences by prefix into `members`, and makes a segment of each prefix's, after one for those with none.
DEVICE void list_prefixes(Work work, Tensor segments, Tensor members, Tensor group, Tensor shared_lens, i64 sequences,
                          i64 prefixes, i64 keys, Check known_prefix, Check shared_length) {
  const i64 item = item_of(work);
  if (item > sequences + prefixes) return;
  const bool is_sequence = item < sequences;
  const i64 given = is_sequence ? load_integer(group, at1(group, item)) : item - sequences - 1;
  const i64 prefix = within(given, -1, prefixes - 1);
  if (prefix != given) fault(known_prefix, given, item);
  i64 before = 0, alike = 0;
  for (i64 i = 0; i < sequences; ++i) {
    const i64 other = within(load_integer(group, at1(group, i)), -1, prefixes - 1);
    before += other < prefix;
    alike += other == prefix && i < item;
  }
  if (is_sequence) {
    ((GLOBAL i64*)members.data)[before + alike] = item;
  } else {
    const i64 own_keys = prefix < 0 ? 0 : checked_length(shared_lens, prefix, keys, shared_length);
    put_segment(segments, prefix + 1, before, alike, own_keys, prefix);
  }
}
