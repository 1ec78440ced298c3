// Part of operators.cpp: loading aclnn, and making one step's two calls.

struct Descriptors : Library {
  Descriptors() : Library("nnopbase", "libnnopbase.so", "operators") {}
  CANN_DESCRIPTOR_CALLS(KEEL_VENDOR_CALL)
};

struct Opapi : Library {
  Opapi() : Library("opapi", "libopapi.so", "operators") {}
  CANN_ACLNN_CALLS(KEEL_VENDOR_CALL)
};

struct Aclnn {
  Descriptors descriptors;
  Opapi opapi;
  nn::CallSet available;
};

Aclnn& aclnn() {
  static Aclnn libraries;
  return libraries;
}

// Whether there are the descriptors for a first phase with these parameters.
template <class... Parameters>
bool can_describe(const Call<int(Parameters...)>& /*first*/) {
  const Descriptors& has = aclnn().descriptors;
  constexpr bool kHasScalars = (std::is_same_v<Parameters, const aclScalar*> || ...);
  constexpr bool kHasArrays = (std::is_same_v<Parameters, const aclIntArray*> || ...);
  return has.aclCreateTensor && has.aclDestroyTensor &&
         (!kHasScalars || (has.aclCreateScalar && has.aclDestroyScalar)) &&
         (!kHasArrays || (has.aclCreateIntArray && has.aclDestroyIntArray));
}

// Device memory that a queue keeps from one command to the next.
class GrowingMemory {
 public:
  std::byte* reserve(Stream& stream, int64_t bytes) {
    if (bytes > bytes_) {
      if (memory_) stream.keep(memory_);
      bytes_ = 0;
      const int64_t roomy = round_up(bytes + bytes / 4, 1 << 16);
      memory_ = stream.device().memory().lend(roomy);
      bytes_ = roomy;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<std::byte> memory_;
  int64_t bytes_ = 0;
};

struct Addresses {
  std::span<const keel_buffer> buffers;
  std::byte* temporaries = nullptr;

  [[nodiscard]] std::byte* of(const nn::Operand& operand) const {
    if (operand.buffer == nn::kTemporary) return temporaries + operand.offset;
    if (operand.buffer == nn::kConstant) return address_of({operand.constant, operand.offset});
    return address_of(buffers[operand.buffer]) + operand.offset;
  }
};

// The descriptors of one step. They must last until its second phase has returned, and need not outlive it.
class Issue {
 public:
  Issue(Stream& stream, const Addresses& addresses, GrowingMemory& workspace)
      : stream_(stream), addresses_(addresses), workspace_(workspace) {}
  Issue(const Issue&) = delete;
  Issue& operator=(const Issue&) = delete;
  ~Issue() {
    for (const aclTensor* tensor : tensors_) library_.aclDestroyTensor.unchecked(tensor);
    for (const aclScalar* scalar : scalars_) library_.aclDestroyScalar.unchecked(scalar);
    for (const aclIntArray* array : arrays_) library_.aclDestroyIntArray.unchecked(array);
  }

  void run(const nn::Step& step) {
    const Opapi& opapi = aclnn().opapi;
    switch (step.call) {
#define KEEL_ACLNN_CASE(X, Name, ...) \
  case nn::Call::Name:                \
    return launch(opapi.aclnn##Name, plan(opapi.aclnn##Name##GetWorkspaceSize, step.arguments));
      CANN_ACLNN_OPERATORS(KEEL_ACLNN_CASE, )
#undef KEEL_ACLNN_CASE
    }
  }

 private:
  struct Planned {
    uint64_t workspace_bytes = 0;
    aclOpExecutor* executor = nullptr;
  };

  template <class... Parameters>
  Planned plan(const Call<int(Parameters...)>& first, std::span<const nn::Argument> arguments) {
    if (arguments.size() + 2 != sizeof...(Parameters)) fail(KEEL_INTERNAL, "wrong arguments for {}", first.name());
    Planned planned;
    const nn::Argument* next = arguments.data();
    // Braces evaluate in order.
    std::apply(first, std::tuple<Parameters...>{take<Parameters>(next, planned)...});
    return planned;
  }

  template <class Parameter>
  Parameter take(const nn::Argument*& next, Planned& planned) {
    if constexpr (std::is_same_v<Parameter, uint64_t*>) {
      return &planned.workspace_bytes;
    } else if constexpr (std::is_same_v<Parameter, aclOpExecutor**>) {
      return &planned.executor;
    } else if constexpr (std::is_same_v<Parameter, const aclScalar*>) {
      return describe(std::get<nn::Scalar>(*next++));
    } else if constexpr (std::is_same_v<Parameter, const aclIntArray*>) {
      return describe(std::get<nn::Shape>(*next++));
    } else if constexpr (std::is_pointer_v<Parameter>) {
      return describe(std::get<nn::Operand>(*next++));
    } else if constexpr (std::is_same_v<Parameter, double>) {
      return std::get<double>(*next++);
    } else {
      return static_cast<Parameter>(std::get<int64_t>(*next++));
    }
  }

  void launch(const Call<int(void*, uint64_t, aclOpExecutor*, aclrtStream)>& second, const Planned& planned) {
    aclrtStream native = nullptr;
    std::byte* workspace = nullptr;
    try {
      native = stream_.native();
      if (planned.workspace_bytes)
        workspace = workspace_.reserve(stream_, static_cast<int64_t>(planned.workspace_bytes));
    } catch (...) {
      // Only an executor that has been made repeatable can be destroyed without being run.
      if (library_.aclSetAclOpExecutorRepeatable && library_.aclDestroyAclOpExecutor &&
          library_.aclSetAclOpExecutorRepeatable.unchecked(planned.executor) == ACL_SUCCESS) {
        library_.aclDestroyAclOpExecutor.unchecked(planned.executor);
      }
      throw;
    }
    second(workspace, planned.workspace_bytes, planned.executor, native);
  }

  template <class Handle, class Create, class... Arguments>
  Handle* create(std::vector<const Handle*>& made, const Create& call, Arguments... arguments) {
    made.reserve(made.size() + 1);
    Handle* const handle = call(arguments...);
    if (!handle) fail(KEEL_DEVICE_ERROR, "{} failed", call.name());
    made.push_back(handle);
    return handle;
  }

  aclTensor* describe(const nn::Operand& operand) {
    constexpr uintptr_t kAlignment = 32;
    if (!present(operand.layout.type)) return nullptr;
    Layout layout = operand.layout;
    if (layout.type.rank == 0) layout = dense_layout({layout.type.dtype, 1, {1}});  // Some calls need an axis.
    // aclnn looks at the strides of single elements too, when it asks whether a tensor is dense or transposed.
    for (int64_t axis = layout.type.rank - 1, inner = 1; axis >= 0; --axis) {
      if (layout.type.shape[axis] == 1) layout.strides[axis] = inner;
      inner = std::max(inner, layout.strides[axis] * layout.type.shape[axis]);
    }
    const int64_t width = dtype_size(layout.type.dtype);
    std::byte* const first = addresses_.of(operand);
    const auto skipped = static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) % kAlignment);
    if (skipped % width != 0) fail(KEEL_UNSUPPORTED, "aclnn needs wrapped memory to be aligned to its elements");
    // aclnn lets an early chip write a whole last block if a result ends where its storage does, as padding follows.
    const int64_t storage = (skipped + extent(layout).high) / width + (stream_.device().is_early_chip() ? 1 : 0);
    return create(tensors_, library_.aclCreateTensor, layout.type.shape, layout.type.rank,
                  nn::data_type_of(layout.type.dtype), layout.strides, skipped / width, ACL_FORMAT_ND, &storage, 1,
                  first - skipped);
  }

  aclScalar* describe(nn::Scalar scalar) {
    if (auto* const real = std::get_if<double>(&scalar))
      return create(scalars_, library_.aclCreateScalar, real, ACL_DOUBLE);
    return create(scalars_, library_.aclCreateScalar, &std::get<int64_t>(scalar), ACL_INT64);
  }

  aclIntArray* describe(const nn::Shape& values) {
    return create(arrays_, library_.aclCreateIntArray, values.data(), values.size());
  }

  const Descriptors& library_ = aclnn().descriptors;
  Stream& stream_;
  const Addresses& addresses_;
  GrowingMemory& workspace_;
  std::vector<const aclTensor*> tensors_;
  std::vector<const aclScalar*> scalars_;
  std::vector<const aclIntArray*> arrays_;
};
