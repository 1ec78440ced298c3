#include "cores.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <system_error>

#include "library.h"

namespace keel::tool {
namespace {

// The first number of the file, or 0 if the system does not say.
int topology_of(int processor, const char* file) {
  int number = 0;
  std::ifstream("/sys/devices/system/cpu/cpu" + std::to_string(processor) + "/topology/" + file) >> number;
  return number;
}

}  // namespace

std::vector<ProcessorSet> divide_processors(int ranks) {
  ProcessorSet allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "--bind");
  }
  std::vector<std::array<int, 3>> order;
  for (int processor = 0; processor < std::ssize(allowed) * CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET_S(processor, sizeof allowed, allowed.data())) continue;
    order.push_back(
        {topology_of(processor, "physical_package_id"), topology_of(processor, "thread_siblings_list"), processor});
  }
  std::ranges::sort(order);

  std::vector<ProcessorSet> shares(ranks);
  for (size_t rank = 0; rank < shares.size(); ++rank) {
    const size_t first = rank * order.size() / shares.size();
    const size_t end = std::max((rank + 1) * order.size() / shares.size(), first + 1);
    for (size_t i = first; i < end; ++i) CPU_SET_S(order[i].back(), sizeof(ProcessorSet), shares[rank].data());
  }
  return shares;
}

size_t host_threads() {
  const auto facts = obtain<keel_facts>(keel_device_facts, open_host().get());
  const keel_attr* threads = nullptr;
  check(keel_facts_find(facts.get(), "threads", &threads));
  return threads->integer;
}

}  // namespace keel::tool
