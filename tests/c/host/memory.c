/* Host memory: the caller's own, mapped files, and pages that are never written. */
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../support/support.h"

static keel_tensor *wrap_floats(keel_device *host, void *memory, const int64_t *shape, size_t rank) {
  const keel_tensor_desc desc = {
      .size = sizeof desc, .dtype = KEEL_F32, .rank = rank, .shape = shape, .memory = memory};
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_wrap(host, &desc, NULL, NULL, &tensor));
  return keep_tensor(tensor);
}

static keel_tensor *map_floats(keel_device *host, const char *path, int64_t offset, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_map(host, path, offset, KEEL_F32, shape, rank, &tensor));
  return keep_tensor(tensor);
}

TEST(the_callers_memory_works_at_any_alignment) {
  keel_device *host = open_host(1);
  keel_op *linear = new_op(host, "linear", NONE);
  for (size_t misalignment = 0; misalignment < sizeof(float); ++misalignment) {
    char *memory = (char *)case_memory(misalignment + 8 * sizeof(float)) + misalignment;
    memcpy(memory, (float[]){1, 2, 3, 4}, 4 * sizeof(float));
    keel_tensor *x = wrap_floats(host, memory, SHAPE(2, 2)),
                *y = wrap_floats(host, memory + 4 * sizeof(float), SHAPE(2, 2));
    run(linear, TENSORS(x, x), TENSORS(y));
    assert_memory_equal(memory, ((float[]){1, 2, 3, 4, 5, 11, 11, 25}), 8 * sizeof(float));
  }
}

static void unmap_three_pages(void *pages) { munmap(pages, 3 * (size_t)getpagesize()); }

/* Floats that end, or else start, where the process's memory does. Sanitizers do not see every vector access. */
static keel_tensor *at_the_edge(keel_device *host, bool at_end, const int64_t *shape, size_t rank) {
  const size_t page = getpagesize();
  char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(pages, MAP_FAILED);
  defer(unmap_three_pages, pages);
  assert_int_equal(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  keel_tensor *source = noise(host, 1, shape, rank);
  keel_tensor *tensor = wrap_floats(host, pages + (at_end ? 2 * page - byte_count(source) : page), shape, rank);
  assert_ok(keel_tensor_copy(tensor, source, NULL, NULL));
  return tensor;
}

TEST(kernels_touch_nothing_beyond_a_tensors_edge) {
  keel_device *host = open_host(1);
  const struct {
    keel_op *op;
    size_t second_rank; /* 0 if there is no second input. */
  } kernels[] = {
      {new_op(host, "elementwise", ATTRS(text_attr("op", "add"))), 2},
      {new_op(host, "activation", ATTRS(text_attr("kind", "gelu"))), 2},
      {new_op(host, "linear", NONE), 2},
      {new_op(host, "rms_norm", NONE), 1},
      {new_op(host, "layer_norm", NONE), 1},
      {new_op(host, "softmax", NONE), 0},
  };
  for (int64_t size = 1; size <= 19; ++size) {
    void *scope = open_scope();
    const int64_t shape[] = {size, size};
    for (size_t i = 0; i < 2 * COUNT(kernels); ++i) {
      const size_t second_rank = kernels[i / 2].second_rank;
      keel_tensor *second = second_rank ? at_the_edge(host, i % 2, shape, second_rank) : NULL;
      keel_tensor *y = at_the_edge(host, i % 2, shape, 2), *expected = zeros(host, shape, 2);
      run(kernels[i / 2].op, (keel_tensor *[]){at_the_edge(host, i % 2, shape, 2), second}, second ? 2 : 1, TENSORS(y));
      run(kernels[i / 2].op, (keel_tensor *[]){noise(host, 1, shape, 2), second}, second ? 2 : 1, TENSORS(expected));
      assert_same_bits(y, expected);
    }
    close_scope(scope);
  }
}

static size_t resident_bytes(keel_tensor *tensor) {
  const size_t page = getpagesize(), pages = byte_count(tensor) / page;
  unsigned char *is_resident = case_memory(pages);
  assert_int_equal(mincore((void *)((uintptr_t)describe(tensor).memory / page * page), pages * page, is_resident), 0);
  size_t bytes = 0;
  for (size_t i = 0; i < pages; ++i) bytes += (is_resident[i] & 1) * page;
  return bytes;
}

static void restore_perturbing(void *unused) {
  (void)unused;
  const char *setting = getenv("MALLOC_PERTURB_");
  mallopt(M_PERTURB, setting ? atoi(setting) : 0);
}

TEST(pages_that_are_never_written_take_no_memory) {
  /* Meson asks malloc to write to every byte that it hands out. */
  defer(restore_perturbing, NULL);
  mallopt(M_PERTURB, 0);
  keel_tensor *large = new_tensor(open_host(1), KEEL_U8, SHAPE(256 << 20));
  assert_ok(keel_tensor_fill(slice(large, 0, 0, 1 << 20, 1), 1, NULL, NULL));
  assert_in_range(resident_bytes(large), 1 << 20, 8 << 20);
}

TEST(a_file_is_mapped_read_only_from_any_offset) {
  keel_device *host = open_host(1);
  const int64_t offsets[] = {0, 3, 4090, 8192};
  for (size_t i = 0; i < COUNT(offsets); ++i) {
    char *bytes = case_memory(offsets[i] + 4 * sizeof(float));
    memcpy(bytes + offsets[i], (float[]){1, 2, 3, 4}, 4 * sizeof(float));
    const char *path = write_file(temporary_folder(), "my größe.bin", bytes, offsets[i] + 4 * sizeof(float));
    keel_tensor *tensor = map_floats(host, path, offsets[i], SHAPE(2, 2));
    assert_floats(tensor, FLOATS(1, 2, 3, 4));
    assert_refused(keel_tensor_fill(tensor, 0, NULL, NULL), "read-only");
    assert_shape(map_floats(host, path, offsets[i] + 4 * (int64_t)sizeof(float), SHAPE(0)), SHAPE(0));
  }
}

TEST(a_file_that_is_missing_or_too_short_is_refused_by_name) {
  keel_device *host = open_host(1);
  const char *folder = temporary_folder(), *path = write_file(folder, "short.bin", "12345678", 8);
  keel_tensor *tensor = POISON;
  assert_fails(keel_tensor_map(host, path, 1, KEEL_F32, SHAPE(2), &tensor), KEEL_IO_ERROR, path);
  assert_fails(keel_tensor_map(host, case_text("%s/absent", folder), 0, KEEL_U8, SHAPE(1), &tensor), KEEL_IO_ERROR,
               "absent");
  assert_fails(keel_tensor_map(host, folder, 0, KEEL_U8, SHAPE(1), &tensor), KEEL_IO_ERROR, folder);
  assert_null(tensor);
}

TEST(packing_a_mapped_weight_lets_go_of_the_file) {
  keel_device *host = open_host(2);
  keel_tensor *weight = noise(host, 1, SHAPE(700, 900)), *x = noise(host, 2, SHAPE(3, 900));
  const char *path = write_file(temporary_folder(), "weight.bin", contents(weight), byte_count(weight));
  const int descriptors = descriptor_count();
  keel_tensor *mapped = map_floats(host, path, 0, SHAPE(700, 900));
  keel_op *packed = new_op(host, "linear", ATTRS(constant_attr("weight", mapped)));
  assert_int_equal(op_fact(packed, "constant_bytes"), 0);
  assert_same_bits(mapped, weight); /* The pages that were given back return when they are read. */
  assert_true(is_mapped(path));
  drop(mapped);
  assert_false(is_mapped(path));
  assert_int_equal(descriptor_count(), descriptors);

  keel_tensor *y = zeros(host, SHAPE(3, 700)), *expected = zeros(host, SHAPE(3, 700));
  run(packed, TENSORS(x), TENSORS(y));
  run(new_op(host, "linear", NONE), TENSORS(x, weight), TENSORS(expected));
  assert_floats_near(y, contents(expected), element_count(expected), 1e-3);
}
