// Only in a library that has libstdc++ linked in.

namespace __gnu_cxx {
void __freeres() noexcept;
}

namespace {

// Each load allocates 71 KiB for throwing when memory has run out, which libstdc++ itself never frees. The priority
// puts this after the library's other destructors.
[[gnu::destructor(101)]] void free_emergency_pool() noexcept { __gnu_cxx::__freeres(); }

}  // namespace
