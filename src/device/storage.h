// A block of memory on a processor, and the duty to give it back.
#pragma once

#include "base/layout.h"
#include "device/device.h"

namespace keel {

class Storage : public Counted {
 public:
  static constexpr int64_t kWholeFile = -1;  // As the bytes to map.

  // It counts against the context's budget.
  static Ref<Storage> allocate(Device& device, int64_t bytes);
  // The caller answers for the budget.
  static Ref<Storage> allocate(Processor& processor, int64_t bytes);
  static Ref<Storage> borrow(Processor& processor, void* memory, Extent bounds);
  // The tensor's first byte is at `bounds().low`.
  static Ref<Storage> map(Processor& host, const char* path, int64_t offset, int64_t bytes);

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }
  [[nodiscard]] void* memory() const noexcept { return memory_; }
  // The bytes, counted from `memory()`, that views may touch.
  [[nodiscard]] Extent bounds() const noexcept { return bounds_; }

  [[nodiscard]] virtual bool is_file() const noexcept { return false; }
  // Gives back pages that can be read again from a file.
  virtual void trim() const noexcept {}

  // A block that many constants lie in, and that no operator should keep for the sake of a few.
  [[nodiscard]] bool is_model_file() const noexcept { return model_file_; }
  void mark_as_model_file() noexcept { model_file_ = true; }

  // Set last, once nothing can fail any more, because a refused call must not release the caller's memory.
  void on_release(keel_release_fn callback, void* user) noexcept {
    release_ = callback;
    user_ = user;
  }

  Storage(Processor& processor, void* memory, Extent bounds) noexcept
      : memory_(memory), bounds_(bounds), processor_(processor) {}
  ~Storage() override {
    if (release_) release_(user_);
  }

 protected:
  void* memory_;
  Extent bounds_;

 private:
  Ref<Processor> processor_;
  bool model_file_ = false;
  keel_release_fn release_ = nullptr;
  void* user_ = nullptr;
};

}  // namespace keel
