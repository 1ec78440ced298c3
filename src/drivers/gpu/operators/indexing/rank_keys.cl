// Keys: distinct numbers that are larger the earlier their element comes. 0 is no key, and pads lists of them.

// As Order in ranking.h. Ties go to the lower index, and −0 ties with 0.
enum { LARGEST_FIRST, SMALLEST_FIRST, NAN_LAST };

DEVICE u64 key_of_float(float value, i64 index, int order) {
  const u32 bits = value == 0.0f ? 0 : as_uint(order == SMALLEST_FIRST ? -value : value);
  const u32 number = bits >> 31 != 0 ? ~bits : bits | 0x80000000u;
  const u32 not_a_number = order == LARGEST_FIRST ? ~0u : 0u;
  return (u64)(value != value ? not_a_number : number) << 32 | (u32) ~(u32)index;
}
DEVICE int index_in(u64 key) { return (int)~(u32)key; }
// It is negated for SMALLEST_FIRST.
DEVICE float float_in(u64 key) {
  const u32 number = (u32)(key >> 32);
  return as_float(number >> 31 != 0 ? number & 0x7FFFFFFFu : ~number);
}

// For sorting entries by ascending bucket, and keeping their order within one. An entry takes `bits` bits.
DEVICE u64 key_of_entry(i64 bucket, i64 entry, int bits) { return ~((u64)bucket << bits | (u64)entry); }
DEVICE i64 bucket_in(u64 key, int bits) { return (i64)(~key >> bits); }
DEVICE i64 entry_in(u64 key, int bits) { return (i64)(~key & (((u64)1 << bits) - 1)); }

// The start of a line of keys, which is always dense.
DEVICE GLOBAL u64* keys_of(Tensor keys, i64 line) { return (GLOBAL u64*)keys.data + at1(keys, line); }

// How many of some sorted keys are larger than `key`.
DEVICE i64 count_above(GLOBAL const u64* keys, i64 count, u64 key) {
  i64 low = 0;
  while (low < count) {
    const i64 middle = (low + count) >> 1;
    if (keys[middle] > key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}
