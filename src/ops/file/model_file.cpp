#include "ops/file/model_file.h"

#include <keel/graph_file.h>

#include <bit>
#include <cstring>

#include "base/atomic_file.h"
#include "ops/file/header.h"
#include "sched/context.h"
#include "sched/transfer.h"

namespace keel {
namespace {

static_assert(std::endian::native == std::endian::little, "Elements are saved and mapped as they are in memory.");

using HeaderLength = uint64_t;
constexpr int64_t kLengthBytes = sizeof(HeaderLength);
constexpr int64_t kDataAlignment = 64;
constexpr int64_t kPieceBytes = 4 << 20;

// Writes tensors a piece at a time, so that neither a copy of one nor all of a mapped one is ever in memory.
class ElementWriter {
 public:
  explicit ElementWriter(AtomicFile& file) : file_(file) {}

  void write(const Tensor& tensor, int32_t axis = 0) {
    const int64_t bytes = dense_bytes(tensor.type());
    if (bytes <= kPieceBytes) return write_piece(tensor, bytes);
    const int64_t size = tensor.type().shape[axis];
    const int64_t step = std::max<int64_t>(kPieceBytes / (bytes / size), 1);
    for (int64_t start = 0; start < size; start += step) {
      write(*tensor.view(slice(tensor.layout(), {axis, start, start + step, 1})), axis + 1);
    }
  }

 private:
  void write_piece(const Tensor& piece, int64_t bytes) {
    if (bytes == 0) return;
    const Layout dense = dense_layout(piece.type());
    if (piece.processor().is_host()) {
      copy_strided(buffer_.get(), dense, piece.address(), piece.layout());
      piece.storage().trim();
    } else {
      Context& context = Context::of(piece.device());
      context.run(make_transfer(*Tensor::wrap(context.host(), dense, {buffer_.get(), 0}, false), piece));
    }
    file_.write(buffer_.get(), bytes);
  }

  AtomicFile& file_;
  std::unique_ptr<std::byte[]> buffer_ = std::make_unique_for_overwrite<std::byte[]>(kPieceBytes);
};

void check_header_length(HeaderLength length) {
  if (length > KEEL_MAX_FILE_HEADER) {
    fail(KEEL_LIMIT_EXCEEDED, "expected a header of at most {} bytes, got {}", KEEL_MAX_FILE_HEADER, length);
  }
}

}  // namespace

void save_graph(Graph& graph, const char* path) {
  FileHeader header = explain([] { return "graph"; }, [&] { return write_header(graph.record()); });
  header.text.resize(round_up(kLengthBytes + std::ssize(header.text), kDataAlignment) - kLengthBytes, ' ');
  const HeaderLength length = header.text.size();
  explain([] { return "graph"; }, [&] { check_header_length(length); });

  AtomicFile file(path);
  file.write(&length, kLengthBytes);
  file.write(header.text.data(), length);
  ElementWriter writer(file);
  for (const Ref<const Tensor>& tensor : header.tensors) writer.write(*tensor);
  file.commit();
}

Ref<Graph> load_graph(Device& host, const Ref<Storage>& contents) {
  host.check_open();
  const int64_t size = contents->bounds().high;
  if (size <= kLengthBytes) refuse("it is truncated, or no model file: it has only {} bytes", size);
  const std::string_view file(static_cast<const char*>(contents->memory()), size);
  if (file[kLengthBytes] != '{') {
    refuse("it is no Keel model file: {}", file.starts_with("version https://git-lfs")
                                               ? "it is a Git LFS pointer to one, which was not fetched"
                                               : "it does not start with a safetensors header");
  }
  HeaderLength length = 0;
  std::memcpy(&length, file.data(), kLengthBytes);
  check_header_length(length);
  const int64_t data_start = kLengthBytes + static_cast<int64_t>(length);
  if (data_start > size) refuse("it is truncated: its header ends at byte {}, and it has {}", data_start, size);

  contents->mark_as_model_file();
  const auto tensor_at = [&](const Type& type, int64_t offset) -> Ref<const Tensor> {
    return make<Tensor>(host, contents, dense_layout(type), data_start + offset, true);
  };
  Ref<Graph> graph = read_header(file.substr(kLengthBytes, length), size - data_start, tensor_at);
  contents->trim();
  return graph;
}

}  // namespace keel
