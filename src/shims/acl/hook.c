/* Stands in for dlsym(), since PyTorch and others look CANN's calls up on a library's handle. */
#include "shims/acl/hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void* (*real_dlsym)(void* handle, const char* name);
static _Thread_local bool in_hook;
static atomic_bool has_started; /* A sanitizer's runtime calls dlsym() before anything else is fit to run. */
static char shim_path[PATH_MAX];

static bool starts_with(const char* text, const char* start) {
  while (*start && *text == *start) ++text, ++start;
  return !*start;
}

bool is_cann_name(const char* name) {
  if (starts_with(name, "rt")) return (name[2] >= 'A' && name[2] <= 'Z') || (name[2] == 's' && name[3] <= 'Z');
  return (starts_with(name, "acl") && name[3] != '_') || starts_with(name, "Hccl");
}

static const char* file_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static bool cut_end(char* text, const char* end) {
  const size_t length = strlen(text), end_length = strlen(end);
  if (length < end_length || strcmp(text + length - end_length, end) != 0) return false;
  text[length - end_length] = '\0';
  return true;
}

/* An installation has ROOT/lib64 or ROOT/ARCHITECTURE-linux/lib64, and further libraries elsewhere under ROOT. */
static bool is_installed_with(const char* path, const char* cann_library) {
  char *root = realpath(cann_library, NULL), *own = *path ? realpath(path, NULL) : NULL;
  bool within = false;
  if (root && own && cut_end(root, file_name(root)) && cut_end(root, "/lib64/")) {
    if (cut_end(root, "-linux")) *strrchr(root, '/') = '\0';
    within = starts_with(own, root) && own[strlen(root)] == '/';
  }
  free(root);
  free(own);
  return within;
}

void* stand_in(const char* name, void* real, const char* path) {
  static __typeof__(keel_shim_stand_in)* _Atomic ask;
  static atomic_bool has_failed;
  const char* user = file_name(path);
  Dl_info definer;
  if (starts_with(user, "keel-shim-") || !dladdr(real, &definer)) return real;
  if (starts_with(name, "rt") && !starts_with(file_name(definer.dli_fname), "libruntime")) return real;
  /* CANN's libraries call each other in the middle of a launch, and under locks of their own. */
  if (is_installed_with(path, definer.dli_fname)) return real;
  if (!ask && !has_failed) {
    void* shim = dlopen(shim_path, RTLD_NOW | RTLD_LOCAL);
    if (shim) ask = real_dlsym(shim, "keel_shim_stand_in");
    if (!ask && !atomic_exchange(&has_failed, true)) fprintf(stderr, "keel: ACL is not scheduled: %s\n", dlerror());
  }
  const bool for_keel = starts_with(user, "libkeel.so") || starts_with(user, "keel-driver-");
  return ask ? ask(name, real, for_keel, look_for_libraries) : real;
}

void look_for_libraries(void) {
  if (in_hook) return;
  const int before = errno;
  in_hook = true;
  redirect_imports();
  in_hook = false;
  errno = before;
}

static void find_real_dlsym(void) {
  static const char* const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
  for (size_t i = 0; !real_dlsym && i < sizeof versions / sizeof *versions; ++i) {
    real_dlsym = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
  }
}

static void* find(void* handle, const char* name, const char* caller_path) {
  void* real = real_dlsym(handle, name);
  if (real || handle != RTLD_DEFAULT) return real;
  void* caller = dlopen(caller_path, RTLD_LAZY | RTLD_NOLOAD); /* The default scope includes its own libraries. */
  if (!caller) return NULL;
  real = real_dlsym(caller, name);
  dlclose(caller);
  return real;
}

/* Gives the answer, or null to leave it to the real dlsym(). */
__attribute__((used)) void* answer_dlsym(void* handle, const char* name, void* caller) {
  find_real_dlsym();
  if (!has_started || in_hook) return NULL;
  look_for_libraries(); /* This is how a program enters one that it has just loaded. */
  if (handle == RTLD_NEXT || !name || !is_cann_name(name)) return NULL;
  in_hook = true;
  Dl_info info;
  struct link_map* object = NULL;
  const char* path = dladdr1(caller, &info, (void**)&object, RTLD_DL_LINKMAP) ? object->l_name : "";
  void* found = find(handle, name, path);
  if (found) found = stand_in(name, found, path);
  dlerror();
  in_hook = false;
  return found;
}

/* The real one tells its caller by the return address, so it has to be jumped to, which C cannot promise. */
__asm__(
    ".pushsection .text\n.globl dlsym\n.type dlsym, %function\n.p2align 4\ndlsym:\n.cfi_startproc\n"
#if defined(__x86_64__)
    "endbr64\n"
    "mov (%rsp), %rdx\n"
    "sub $24, %rsp\n.cfi_adjust_cfa_offset 24\n"
    "mov %rdi, (%rsp)\n"
    "mov %rsi, 8(%rsp)\n"
    "call answer_dlsym\n"
    "mov (%rsp), %rdi\n"
    "mov 8(%rsp), %rsi\n"
    "add $24, %rsp\n.cfi_adjust_cfa_offset -24\n"
    "test %rax, %rax\n"
    "jz 1f\n"
    "ret\n"
    "1: jmp *real_dlsym(%rip)\n"
#else
    "hint 34\n" /* bti c */
    "mov x2, x30\n"
    "stp x29, x30, [sp, -32]!\n.cfi_adjust_cfa_offset 32\n.cfi_offset x30, -24\n"
    "stp x0, x1, [sp, 16]\n"
    "bl answer_dlsym\n"
    "ldp x2, x1, [sp, 16]\n"
    "ldp x29, x30, [sp], 32\n.cfi_adjust_cfa_offset -32\n.cfi_restore x30\n"
    "cbz x0, 1f\n"
    "ret\n"
    "1: mov x0, x2\n"
    "adrp x16, real_dlsym\n"
    "ldr x16, [x16, :lo12:real_dlsym]\n"
    "br x16\n"
#endif
    ".cfi_endproc\n.size dlsym, . - dlsym\n.popsection");

__attribute__((constructor)) static void start(void) {
  Dl_info own;
  find_real_dlsym();
  if (!dladdr(shim_path, &own)) return;
  const int folder_length = (int)(file_name(own.dli_fname) - own.dli_fname);
  snprintf(shim_path, sizeof shim_path, "%.*skeel-shim-acl.so", folder_length, own.dli_fname);
  has_started = true;
  look_for_libraries();
}
