// Copies between any two layouts. `axes` has each one's size and its two strides in bytes, innermost first.
DEVICE void copy(Work work, Tensor target, Tensor source, i64 count, int width, int rank, const i64* axes) {
  i64 rest = item_of(work);
  if (rest >= count) return;
  GLOBAL u8* to = target.data;
  GLOBAL const u8* from = source.data;
  UNROLL for (int axis = 0; axis < rank; ++axis) {
    const i64 index = axis + 1 < rank ? rest % axes[3 * axis] : rest;
    if (axis + 1 < rank) rest /= axes[3 * axis];
    to += index * axes[3 * axis + 1];
    from += index * axes[3 * axis + 2];
  }
  // Alignment is known only now.
  const size_t odd = ((size_t)to | (size_t)from | width) & 15;
  if (odd == 0) {
    *(GLOBAL Chunk*)to = *(GLOBAL const Chunk*)from;
  } else if (odd % 4 == 0) {
    for (int i = 0; i < width / 4; ++i) ((GLOBAL u32*)to)[i] = ((GLOBAL const u32*)from)[i];
  } else if (odd % 2 == 0) {
    for (int i = 0; i < width / 2; ++i) ((GLOBAL u16*)to)[i] = ((GLOBAL const u16*)from)[i];
  } else {
    for (int i = 0; i < width; ++i) to[i] = from[i];
  }
}
