// What gather and scatter share.

// Where an index points on an axis. If that is outside, the command fails and it gives `places`.
DEVICE i64 place_of(i64 index, i64 places, Check check) {
  if (index >= -places && index < places) return index < 0 ? index + places : index;
  fault(check, places, index);
  return places;
}

// Copies neighbouring elements, at most a chunk of them.
DEVICE void move_run(Tensor target, i64 to, Tensor source, i64 from, i64 count) {
  const int size = size_of(target.dtype);
  if (count * size == 16 && is_chunk(target.data + to * size) && is_chunk(source.data + from * size)) {
    *(GLOBAL Chunk*)(target.data + to * size) = *(GLOBAL const Chunk*)(source.data + from * size);
  } else {
    for (int i = 0; i < count; ++i) store_bits(target, to + i, load_bits(source, from + i));
  }
}
