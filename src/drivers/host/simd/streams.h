// How a core had best read weights from memory.
#pragma once

namespace keel::host {

// An Ice Lake reads fastest as a dozen streams that are fetched far ahead, and a Zen 3 loses a quarter of its speed to
// that. It does best with four, and is taken to stand for AMD's others. No result depends on this.
inline bool prefers_few_streams() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace keel::host
