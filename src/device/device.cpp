#include "device/device.h"

#include <algorithm>
#include <exception>

namespace keel {

Processor::Processor(ProcessorId id) : id_(std::move(id)) { driver().check(table().device_open(id_.index, &native_)); }

Processor::~Processor() { table().device_close(native_); }

std::string Processor::name() const { return is_host() ? "host" : format("{}:{}", driver().name(), index()); }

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
  struct Sink {
    Ref<Facts> facts = make<Facts>();
    std::exception_ptr failure;
  } sink;
  sink.facts->add_text("name", processor_->name());
  sink.facts->add_text("driver", processor_->driver().name());
  sink.facts->add_int("index", processor_->index());
  sink.facts->add_int("host_memory", processor_->is_host() ? 1 : 0);
  const Budget::Usage memory = budget_->usage();
  sink.facts->add_int("memory_budget", memory.limit);
  sink.facts->add_int("memory_bytes", memory.used);
  sink.facts->add_int("peak_memory_bytes", memory.peak);

  const keel_fact_fn add = [](void* opaque, const keel_attr* fact) noexcept {
    Sink& to = *static_cast<Sink*>(opaque);
    try {
      check_attr(*fact, "a fact from the driver");
      if (fact->kind != KEEL_ATTR_HANDLE) to.facts->add(*fact);
    } catch (...) {
      to.failure = std::current_exception();
    }
  };
  if (const auto ask = processor_->table().context_facts) processor_->driver().check(ask(native_, add, &sink));
  if (sink.failure) std::rethrow_exception(sink.failure);
  return sink.facts;
}

}  // namespace keel
