// One of the program's calls to CANN, which can be passed on without knowing its type.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "vendor/cann/base.h"

namespace keel::shim::acl {

// Both ABIs pass integers and pointers as a sequence of words, and floats in registers of their own. So a function that
// takes more of each than any of CANN's can hand them all on, and the callee ignores those that were never given.
using Word = uintptr_t;
using Words = std::array<Word, 20>;
using Reals = std::array<double, 7>;

struct Call {
  void* real;
  Words words;
  Reals reals;

  [[nodiscard]] Word forward() const {
    return std::apply([&](auto... all) { return reinterpret_cast<Word (*)(decltype(all)...)>(real)(all...); },
                      std::tuple_cat(words, reals));
  }
  [[nodiscard]] aclError make() const { return static_cast<aclError>(forward()); }

  template <class Argument>
  [[nodiscard]] Argument at(size_t position) const {
    static_assert(!std::is_floating_point_v<Argument>);
    if constexpr (std::is_pointer_v<Argument>) {
      return reinterpret_cast<Argument>(words[position]);
    } else {
      return static_cast<Argument>(words[position]);
    }
  }
};

// Set while a thread is in a call that the shim stands in for. Whatever that calls in turn is left alone.
extern thread_local bool in_call;

}  // namespace keel::shim::acl
