// An OpenCL device, in a context of Keel's own. A memory handle is a cl_mem.
#pragma once

#include "drivers/gpu/device.h"
#include "runtime.h"

namespace keel::opencl {

struct Function : gpu::Function {
  Owned<cl_kernel> kernel;
  size_t lanes = 0;
  mutable std::mutex mutex;  // A kernel holds its arguments until it is enqueued.
};

class Device final : public gpu::Device {
 public:
  explicit Device(cl_device_id id);
  ~Device() override;

  [[nodiscard]] cl_device_id id() const noexcept { return id_; }
  [[nodiscard]] cl_context context() const noexcept { return context_.get(); }

  void describe(const Reporter& facts) override;
  [[nodiscard]] std::unique_ptr<gpu::Stream> make_stream(int32_t priority) override;

 private:
  [[nodiscard]] void* allocate(int64_t bytes) override;
  void free(void* memory) noexcept override;
  [[nodiscard]] std::string compiler_identity() const override { return identity_; }
  [[nodiscard]] std::string compile(const std::string& source) override;
  [[nodiscard]] std::unique_ptr<gpu::Function> load(const std::string& binary, const gpu::Kernel& kernel) override;
  [[nodiscard]] std::unique_ptr<gpu::Function> load_source(const std::string& source,
                                                           const gpu::Kernel& kernel) override;

  void tell_shim(cl_bool is_keels) const noexcept;
  void build_program(cl_program program) const;
  [[nodiscard]] Owned<cl_program> program_from(const std::string& source) const;
  [[nodiscard]] std::unique_ptr<gpu::Function> function_in(cl_program program, const gpu::Kernel& kernel) const;

  cl_device_id id_;
  cl_platform_id platform_;
  std::string options_;
  std::string identity_;
  bool has_priorities_;
  int64_t largest_bytes_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> allocating_;
  std::atomic<int64_t> allocated_bytes_{0};
};

}  // namespace keel::opencl
