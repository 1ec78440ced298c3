#include "api/facade.h"
#include "sched/domain/observer.h"

using namespace keel;

keel_status keel_domain_facts(const char* domain, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(describe_domain(domain ? domain : ""));
  });
}

keel_status keel_domain_steer(const char* domain, int64_t pid, int64_t queue_id, const keel_attr* options,
                              size_t option_count, int64_t timeout_ns) noexcept {
  return guard_wait("the process had not answered when the wait ended", [&] {
    return steer_domain(domain ? domain : "", pid, queue_id, options_of(options, option_count),
                        deadline_of(timeout_ns));
  });
}
