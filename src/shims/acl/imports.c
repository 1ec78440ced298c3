/* Redirects the calls of programs that are linked to CANN, by rewriting the addresses that the dynamic linker gave
 * them.
 *
 * Exporting the calls instead would need a list of every operator's name, and would show them to a program that asks
 * whether its CANN has them. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shims/acl/hook.h"

#if defined(__x86_64__)
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT };
#endif

struct object {
  struct dl_phdr_info info;
  const Elf64_Sym* symbols;
  const char* names;
  struct {
    const Elf64_Rela* entries;
    size_t bytes;
  } tables[2];
  struct object* next;
  char path[];
};

/* Objects are listed in the order of their loading, so the first `count` are known until one is unloaded. */
struct progress {
  unsigned long long loads, unloads;
  size_t count;
};

struct search {
  struct progress before, now;
  struct object* importers;
};

/* No call of the dynamic linker's is made under it, since a constructor may come here under that one's lock. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct progress done;

static const Elf64_Phdr* segment_at(const struct dl_phdr_info* info, Elf64_Word type, const void* address) {
  for (const Elf64_Phdr* segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; ++segment) {
    const uintptr_t offset = (uintptr_t)address - info->dlpi_addr - segment->p_vaddr;
    if (segment->p_type == type && (!address || offset < segment->p_memsz)) return segment;
  }
  return NULL;
}

static void read_dynamic_section(struct object* object) {
  const Elf64_Phdr* segment = segment_at(&object->info, PT_DYNAMIC, NULL);
  const Elf64_Addr base = object->info.dlpi_addr;
  if (!segment) return;
  for (const Elf64_Dyn* entry = (const Elf64_Dyn*)(base + segment->p_vaddr); entry->d_tag != DT_NULL; ++entry) {
    /* The linker has added the base, unless the section is read-only. */
    const void* address = (const void*)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
    if (entry->d_tag == DT_SYMTAB) object->symbols = address;
    if (entry->d_tag == DT_STRTAB) object->names = address;
    if (entry->d_tag == DT_JMPREL) object->tables[0].entries = address;
    if (entry->d_tag == DT_PLTRELSZ) object->tables[0].bytes = entry->d_un.d_val;
    if (entry->d_tag == DT_RELA) object->tables[1].entries = address;
    if (entry->d_tag == DT_RELASZ) object->tables[1].bytes = entry->d_un.d_val;
  }
}

static void write_slot(const struct object* object, void** slot, void* value) {
  const uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
  char* page = (char*)((uintptr_t)slot & -page_size);
  /* The linker protects the pages that end within this segment. */
  const bool is_protected = segment_at(&object->info, PT_GNU_RELRO, page + page_size - 1);
  pthread_mutex_lock(&mutex);
  if (!is_protected || mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) {
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected) mprotect(page, page_size, PROT_READ);
  }
  pthread_mutex_unlock(&mutex);
}

static void redirect(const struct object* object, void* handle, const Elf64_Rela* import, const char* name) {
  void** slot = (void**)(object->info.dlpi_addr + import->r_offset);
  const Elf64_Phdr* home = segment_at(&object->info, PT_LOAD, slot);
  /* A program that is not position-independent may lend its own stub as the call's address. */
  const bool lends_stub = object->symbols[ELF64_R_SYM(import->r_info)].st_value != 0;
  void* real = real_dlsym(lends_stub ? RTLD_NEXT : RTLD_DEFAULT, name);
  if (!real) real = real_dlsym(handle, name);
  if (!real || !home || !(home->p_flags & PF_W)) return;
  const bool is_unbound =
      ELF64_R_TYPE(import->r_info) == JUMP_SLOT && *slot && segment_at(&object->info, PT_LOAD, *slot);
  void* replacement = *slot == real || is_unbound ? stand_in(name, real, object->path) : real;
  if (replacement != real) write_slot(object, slot, replacement);
}

/* Gives whether it imports any of CANN's calls, and with a `handle` redirects them. */
static bool visit_imports(const struct object* object, void* handle) {
  bool any = false;
  for (int table = 0; table < 2 && object->symbols && object->names; ++table) {
    const Elf64_Rela* entries = object->tables[table].entries;
    for (size_t i = 0; entries && i < object->tables[table].bytes / sizeof *entries; ++i) {
      const Elf64_Sym* symbol = &object->symbols[ELF64_R_SYM(entries[i].r_info)];
      if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT) continue;
      if (!is_cann_name(object->names + symbol->st_name)) continue;
      if (!handle) return true;
      redirect(object, handle, &entries[i], object->names + symbol->st_name);
      any = true;
    }
  }
  return any;
}

static int note_importer(struct dl_phdr_info* info, size_t size, void* user) {
  struct search* search = user;
  (void)size;
  if (info->dlpi_adds == search->before.loads) return 1;
  search->now = (struct progress){info->dlpi_adds, info->dlpi_subs, search->now.count + 1};
  if (info->dlpi_subs == search->before.unloads && search->now.count <= search->before.count) return 0;
  struct object* object = calloc(1, sizeof *object + strlen(info->dlpi_name) + 1);
  if (!object) return 0;
  object->info = *info;
  memcpy(object->path, info->dlpi_name, strlen(info->dlpi_name));
  read_dynamic_section(object);
  if (visit_imports(object, NULL)) {
    object->next = search->importers;
    search->importers = object;
  } else {
    free(object);
  }
  return 0;
}

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

void redirect_imports(void) {
  lock();
  struct search search = {.before = done};
  unlock();
  if (dl_iterate_phdr(note_importer, &search) != 0) return;
  while (search.importers) {
    struct object* object = search.importers;
    search.importers = object->next;
    /* This waits for another thread to finish loading it, and keeps it from being unloaded. */
    void* handle = dlopen(*object->path ? object->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map* map = NULL;
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == object->info.dlpi_addr) {
      visit_imports(object, handle);
    }
    if (handle) dlclose(handle);
    dlerror();
    free(object);
  }
  lock();
  if (search.now.loads > done.loads) done = search.now;
  unlock();
}
