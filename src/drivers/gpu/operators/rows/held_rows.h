// How the kernels of held_rows.cl deal out rows. It depends on their length alone, and so does the order of a sum.
#pragma once

#include <bit>

#include "drivers/gpu/operators/rows/rows.h"

namespace keel::gpu::rowwise {

struct HeldRows {
  static constexpr int64_t kMostOctets = 4;
  static constexpr int64_t kLongestPart = kLanes * kMostOctets * kOctet;

  // Two or three octets in each lane keep enough loads in flight, and leave a lone row enough lanes.
  HeldRows(int64_t row_count, int64_t row_length)
      : rows(row_count),
        length(row_length),
        parts(std::max<int64_t>(divide_up(length, kLongestPart), 1)),
        width(std::min(kLanes, static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(length, 3 * kOctet))))),
        octets(std::min(kMostOctets, divide_up(length, width * kOctet))) {}

  // The kernel's parameters start with `rows, length, parts, width, octets`.
  void run(Steps& steps, const Kernel& kernel, Cost cost, std::initializer_list<Argument> others) const {
    std::vector<Argument> arguments{rows, length, parts, Hint{width}, Hint{octets}};
    arguments.insert(arguments.end(), others);
    steps.run(kernel, divide_up(rows * parts, kLanes / width), cost, arguments);
  }

  // For a pass in which each lane reads the summary of one part, and each group joins those into one.
  [[nodiscard]] HeldRows joining() const {
    HeldRows fewer = *this;
    fewer.parts = divide_up(parts, kLanes);
    return fewer;
  }

  int64_t rows;
  int64_t length;
  int64_t parts;
  int64_t width;
  int64_t octets;
};

}  // namespace keel::gpu::rowwise
