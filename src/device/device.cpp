#include "device/device.h"

#include <algorithm>
#include <exception>

#include "device/profilers.h"

namespace keel {

Processor::Processor(ProcessorId id)
    : id_(std::move(id)),
      name_(is_host() ? "host" : format("{}:{}", driver().name(), index())),
      profiler_(profiler_table(table())) {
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

void Processor::add_facts(keel_status (*ask)(void*, keel_fact_fn, void*), void* subject, Facts& facts) const {
  struct Sink {
    Facts& facts;
    std::exception_ptr failure;
  } sink{facts, {}};
  const keel_fact_fn add = [](void* opaque, const keel_attr* fact) noexcept {
    Sink& to = *static_cast<Sink*>(opaque);
    try {
      check_attr(*fact, "a fact from the driver");
      if (fact->kind != KEEL_ATTR_HANDLE) to.facts.add(*fact);
    } catch (...) {
      to.failure = std::current_exception();
    }
  };
  if (ask) driver().check(ask(subject, add, &sink));
  if (sink.failure) std::rethrow_exception(sink.failure);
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
