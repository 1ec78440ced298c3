// The first phase of a call. Types and ranks are those that CANN's reference gives for Atlas A2. The double is
// stricter in one way: it promotes no types, so operands that CANN would convert are rejected.

constexpr uint32_t bit(aclDataType type) { return 1U << type; }
constexpr uint32_t kFloats = bit(ACL_FLOAT) | bit(ACL_FLOAT16) | bit(ACL_BF16);
constexpr uint32_t kReals = kFloats | bit(ACL_DOUBLE);
constexpr uint32_t kIndices = bit(ACL_INT32) | bit(ACL_INT64);
constexpr uint32_t kSigned = kIndices | bit(ACL_INT8);
constexpr uint32_t kNumbers = kReals | kSigned | bit(ACL_UINT8);
constexpr uint32_t kAny = kNumbers | bit(ACL_BOOL);

void require(bool condition, const char *message) { expect(condition, ACLNN_ERR_PARAM_INVALID, message); }

Sizes broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    require(a[i] == b[i] || a[i] == 1 || b[i] == 1, "shapes that do not broadcast");
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

int64_t axis_of(const Tensor &x, int64_t axis) {
  require(axis >= -rank(x) && axis < rank(x), "an axis out of range");
  return axis < 0 ? axis + rank(x) : axis;
}

Sizes resized(Sizes shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

class Phase {
 public:
  enum class Strides : uint8_t { any, contiguous };

  Phase(const char *name, uint64_t *workspace_bytes, aclOpExecutor **executor)
      : workspace_bytes_(workspace_bytes), executor_(executor) {
    expect(workspace_bytes && executor, ACLNN_ERR_PARAM_NULLPTR, "nowhere to put the results of the first phase");
    work_.name = name;
    work_.workspace_bytes = 1024;
  }

  // Such a call needs no workspace of its own, and may write over an input.
  void is_elementwise() {
    work_.workspace_bytes = 0;
    elementwise_ = true;
  }

  template <class Handle>
  auto read(const Handle *handle) {
    work_.descriptors.push_back(handle);
    return look_up(handle);
  }

  Tensor input(const aclTensor *handle, uint32_t types) { return inputs_.emplace_back(tensor(handle, types)); }

  Tensor output(const aclTensor *handle, aclDataType type, const Sizes &shape, Strides strides = Strides::any) {
    Tensor y = tensor(handle, bit(type));
    require(y.shape == shape, "an output of the wrong shape");
    require(strides == Strides::any || is_contiguous(y), "an output that is not contiguous");
    for (int64_t axis = 0; axis < rank(y); ++axis)
      require(y.shape[axis] < 2 || y.strides[axis], "an output that repeats");
    for (const Tensor &x : inputs_) {
      const bool overlaps = is_contiguous(x) && is_contiguous(y) && x.first < end_of(y) && y.first < end_of(x);
      const bool is_in_place = elementwise_ && x.first == y.first && end_of(x) == end_of(y);
      require(!overlaps || is_in_place, "an output that overlaps an input");
    }
    if (is_early_chip() && is_contiguous(y) && y.ends_its_storage) padding_ = end_of(y);
    return y;
  }

  aclnnStatus then(std::function<void()> task) {
    work_.task = [task = std::move(task), padding = padding_] {
      task();
      const size_t spoilt = -reinterpret_cast<uintptr_t>(padding) % 32;
      if (spoilt > 0) std::memset(reach(padding, spoilt), 0x5A, spoilt);
    };
    *workspace_bytes_ = work_.workspace_bytes;
    *executor_ = make_executor(std::move(work_));
    return ACL_SUCCESS;
  }

 private:
  static const std::byte *end_of(const Tensor &x) { return x.first + count(x) * width_of(x.type); }

  Tensor tensor(const aclTensor *handle, uint32_t types) {
    Tensor x = read(handle);
    require(types & bit(x.type), "a tensor of a type that the operator does not take");
    require(rank(x) <= 8, "more than eight axes");
    // CANN makes a contiguous copy in the workspace, except of a matrix that is merely transposed.
    if (!is_contiguous(x) && (rank(x) < 2 || !is_contiguous(with_last(x, rank(x) - 2)))) {
      work_.workspace_bytes += count(x) * width_of(x.type);
    }
    return x;
  }

  uint64_t *workspace_bytes_;
  aclOpExecutor **executor_;
  bool elementwise_ = false;
  const std::byte *padding_ = nullptr;  // Where aclnn lets an early chip finish its last block of 32 bytes.
  Work work_;
  std::vector<Tensor> inputs_;
};
