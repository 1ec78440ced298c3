// The most that this machine's threads can do, for `keel profile` and the benchmarks.
//
// Each figure is the best of some rounds, since a limit is what the machine does when nothing disturbs it.
#pragma once

#include <cstddef>

namespace keel::tool {

// Operations a second in f32 multiply-adds. A step takes about 2 ns.
double peak_flops(size_t threads, long steps, int rounds);
// The same for products of bytes that are summed in 32 bits. Only x86 is measured; elsewhere it is the bound of four
// times peak_flops().
double peak_integer_ops(size_t threads, long steps, int rounds);

// Bytes a second, in reading a set that the threads divide. `bytes` is a multiple of 2 MiB, at least that for each.
double read_bandwidth(size_t threads, size_t bytes, int passes, int rounds);

}  // namespace keel::tool
