// Where new tokens go in a paged cache.

// Negative for padding, and for one that fails the command.
DEVICE i64 checked_slot(Tensor slots, i64 token, i64 room, Check known_slot) {
  const i64 slot = load_integer(slots, at1(slots, token));
  if (slot < room) return slot;
  fault(known_slot, slot, token);
  return -1;
}

DEVICE i64 at_slot(Tensor cache, i64 slot, i64 block_size, i64 head, i64 channel) {
  return at4(cache, slot / block_size, slot % block_size, head, channel);
}
