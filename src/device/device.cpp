#include "device/device.h"

#include <algorithm>

#include "device/profilers.h"

namespace keel {

Processor::Processor(ProcessorId id)
    : id_(std::move(id)),
      name_(is_host() ? "host" : format("{}:{}", driver().name(), index())),
      profiler_(driver().find_table<keel_driver_profiler>(KEEL_PROFILER_TABLE)),
      interop_(driver().find_table<keel_driver_interop>(KEEL_INTEROP_TABLE)) {
  driver().check(table().device_open(id_.index, &native_));
  try {
    add_profiler(*this);
  } catch (...) {
    remove_profiler(*this);
    table().device_close(native_);
    throw;
  }
}

Processor::~Processor() {
  remove_profiler(*this);
  table().device_close(native_);
}

bool Processor::can_access(const Processor& peer) const {
  if (&peer == this) return true;
  int32_t can = 0;
  if (is_sibling(peer) && interop_.peer_query && interop_.peer_enable) {
    driver().check(interop_.peer_query(native_, peer.native_, &can));
  }
  return can != 0;
}

void Processor::enable_access(const Processor& peer) {
  if (reaches(peer)) return;
  if (!can_access(peer)) fail(KEEL_UNSUPPORTED, "peer: {} cannot use the memory of {}", name_, peer.name_);
  driver().check(interop_.peer_enable(native_, peer.native_));
  peers_.fetch_or(uint64_t{1} << peer.index(), std::memory_order_release);
}

void Processor::add_facts(keel_status (*ask)(void*, keel_fact_fn, void*), void* subject, Facts& facts) const {
  FactSink sink{facts};
  if (ask) driver().check(ask(subject, FactSink::add, &sink));
  sink.check();
}

Device::Device(Processor& processor, std::span<const keel_attr> options)
    : Object(kKind), processor_(processor), native_(processor.native()) {
  const auto open = processor.table().context_open;
  if (!open) {
    bind_attrs({}, options, "options", processor.name());
    return;
  }
  processor.driver().check(open(processor.native(), options.data(), options.size(), &native_, &width_, &capacity_));
  width_ = std::max(width_, 1);
}

Device::~Device() {
  if (processor_->table().context_open) processor_->table().context_close(native_);
}

Ref<Facts> Device::facts() const {
  Ref<Facts> facts = make<Facts>();
  facts->add_text("name", processor_->name());
  facts->add_text("driver", processor_->driver().name());
  facts->add_int("index", processor_->index());
  facts->add_int("host_memory", processor_->is_host() ? 1 : 0);
  const Budget::Usage memory = budget_->usage();
  facts->add_int("memory_budget", memory.limit);
  facts->add_int("memory_bytes", memory.allocated);
  facts->add_int("peak_memory_bytes", memory.peak);
  processor_->add_facts(processor_->table().context_facts, native_, *facts);
  return facts;
}

}  // namespace keel
