// Gives each call an address of its own that leads to its handler. There is no list of aclnn's calls to compile in.
#include <bit>
#include <mutex>

#include "shims/acl/hook.h"
#include "shims/acl/rules.h"

// Entry N puts N into the last register for floats, which none of CANN's calls uses, and jumps to `dispatch`.
#define KEEL_STAND_INS 8192
#define KEEL_STAND_IN_BYTES 32
#define KEEL_QUOTED(value) #value
#define KEEL_NUMBER(macro) KEEL_QUOTED(macro)
// clang-format off
__asm__(".pushsection .text\n.balign " KEEL_NUMBER(KEEL_STAND_IN_BYTES) "\n"
        ".globl keel_acl_stand_ins\n.hidden keel_acl_stand_ins\nkeel_acl_stand_ins:\n"
        ".set .Lkeel_entry, 0\n.rept " KEEL_NUMBER(KEEL_STAND_INS) "\n"
#if defined(__x86_64__)
        "endbr64\nmov $.Lkeel_entry, %eax\nmovd %eax, %xmm7\njmp keel_acl_dispatch\n"
#else
        "hint 34\nmov x16, .Lkeel_entry\nfmov d7, x16\nb keel_acl_dispatch\n"
#endif
        ".balign " KEEL_NUMBER(KEEL_STAND_IN_BYTES) "\n.set .Lkeel_entry, .Lkeel_entry + 1\n.endr\n.popsection");
// clang-format on
extern "C" [[gnu::visibility("hidden")]] char keel_acl_stand_ins[];

namespace keel::shim::acl {
namespace {

struct Entry {
  void* real;
  Handler handler;
  void (*look_for_libraries)();
};

constinit std::mutex mutex;
std::array<Entry, KEEL_STAND_INS> entries;
size_t entry_count = 0;

}  // namespace

thread_local bool in_call = false;

extern "C" [[gnu::used]] Word keel_acl_dispatch(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i,
                                                Word j, Word k, Word l, Word m, Word n, Word o, Word p, Word q, Word r,
                                                Word s, Word t, double f0, double f1, double f2, double f3, double f4,
                                                double f5, double f6, double number) noexcept {
  const Entry& entry = entries[std::bit_cast<uint64_t>(number)];
  const Call call{
      entry.real, {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t}, {f0, f1, f2, f3, f4, f5, f6}};
  if (in_call) return call.forward();
  entry.look_for_libraries();
  in_call = true;
  Word result = 0;
  try {
    result = entry.handler(call);
  } catch (const std::bad_alloc&) {
    result = ACL_ERROR_BAD_ALLOC;
  }
  in_call = false;
  return result;
}

}  // namespace keel::shim::acl

void* keel_shim_stand_in(const char* name, void* real, bool for_keel, void (*look_for_libraries)()) {
  using namespace keel::shim::acl;
  const Handler handler = handler_for(name, for_keel);
  if (!handler) return real;
  const std::lock_guard lock(mutex);
  size_t number = 0;
  while (number < entry_count && (entries[number].real != real || entries[number].handler != handler)) ++number;
  if (number == entries.size()) return real;
  if (number == entry_count) entries[entry_count++] = {real, handler, look_for_libraries};
  return keel_acl_stand_ins + number * KEEL_STAND_IN_BYTES;
}
