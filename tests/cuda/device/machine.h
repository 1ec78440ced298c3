// What a compiled kernel and the double's libcuda know of each other.
#pragma once

struct Index3 {
  unsigned x, y, z;
};

// A meeting of lanes of a warp. It gets each one's record, or null for a lane that is not there.
using Meeting = void (*)(void *const *records);

enum class Access : int { read, write, atomic };
enum class Space : int { any, global, shared };

struct Machine {
  Index3 thread, block, block_size, grid_size;
  unsigned char *dynamic_shared;
  unsigned long stacks, stack_bytes;  // Of all lanes.

  // Any of these may end the kernel with an error, and not return.
  void (*check)(const void *address, unsigned long bytes, unsigned long alignment, Access access, Space space);
  void (*fault)(int status, const char *why);
  // Gives how many lanes' votes were not 0.
  int (*barrier)(int vote);
  // Once all the mask's lanes that have not ended are here, `meeting` is called, once.
  void (*meet)(unsigned mask, Meeting meeting, void *record);
  void (*await_earlier)();
  // `source` is null for zeros.
  void (*start_copy)(void *target, const void *source);
  void (*commit_copies)();
  void (*await_copies)(int newest_left);
  void (*multiply)(const float (&a)[16][16], const float (&b)[16][8], float (&c)[16][8]);
};

// A module exports one, as "double_" and the kernel's name.
struct KernelImage {
  void (*run)(const void *parameter);
  unsigned long parameter_bytes;
  unsigned most_lanes;
  Machine **machine;
  unsigned char *start, *static_shared, *end;
};
