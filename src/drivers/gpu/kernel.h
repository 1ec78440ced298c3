// A call of a kernel: a function in one of the driver's source files, whose first parameter is a Work.
//
// Its entry point is generated from the arguments, so the device's compiler checks them as in any call. A dispatch that
// is worth it is specialised: its tensors' types and its hints become constants. That changes no bit.
#pragma once

#include <concepts>
#include <string>
#include <variant>
#include <vector>

#include "drivers/gpu/operand.h"

namespace keel::gpu {

struct Kernel {
  // The name of its entry point, which vendors' profilers show.
  [[nodiscard]] std::string entry() const { return "keel_" + name.substr(0, name.find('<')); }

  std::string_view file;      // Its base name, such as "softmax.cl".
  std::string name;           // In a .cu file it may have template arguments.
  int32_t lanes = 256;        // In each group: a multiple of 32, and at most 256 in a .cl file.
  int64_t shared_bytes = 0;   // At Work::shared, aligned to 16. At most 28 KiB in a .cl file.
  std::string defines;        // Such as "ROWS=4 GATED".
  int32_t resident = 0;       // If not 0, CUDA limits its registers so that this many groups fit in a multiprocessor.
  bool starts_early = false;  // It calls await_earlier() itself, and until then touches nothing but constants.
};

// An integer that is always a constant in the kernel. Each value costs a compilation.
struct Fixed {
  int64_t value;
};
// An integer that is a constant in a specialised kernel.
struct Hint {
  int64_t value;
};
// From Steps::check.
struct Check {
  int32_t site;
};
// A `const i64*`. Each length costs a compilation.
using Integers = std::vector<int64_t>;

// An Operand arrives as a Tensor, so it has at most four axes: see Steps::read. An integer or enum arrives as any
// integer type, a float as a float, and a double as its bits in a u64.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor): these are written as a list.
  Argument(const Operand& operand) : value(operand) {}
  template <class T>
    requires std::integral<T> || std::is_enum_v<T>
  Argument(T integer) : value(static_cast<int64_t>(integer)) {}
  Argument(float real) : value(real) {}
  Argument(double real) : value(real) {}
  Argument(Fixed fixed) : value(fixed) {}
  Argument(Hint hint) : value(hint) {}
  Argument(Check check) : value(check) {}
  Argument(Integers integers) : value(std::move(integers)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Operand, int64_t, float, double, Fixed, Hint, Check, Integers> value;
};

// Of a whole dispatch, to within a few times. It sizes the first slices; later ones follow what was measured.
struct Cost {
  double bytes = 0;
  double flops = 0;
};

}  // namespace keel::gpu
