/* The binaries that a recording refers to: their bytes, functions and source lines. Everything is
 * addressed by offset in the module's file. Add modules and open them on one thread; after that
 * any thread may call the module_ functions. Results live as long as the set, and never depend on
 * the order of the questions. */
#ifndef INDEXER_IMAGE_MODULE_H
#define INDEXER_IMAGE_MODULE_H

#include "store/base/error.h"
#include "store/base/vec.h"
#include "store/model.h"

enum { MAX_BUILD_ID_BYTES = 20 };

struct build_id {
    uint8_t size; /* 0: none */
    uint8_t bytes[MAX_BUILD_ID_BYTES];
};

/* Where to look for binaries. Lists end with NULL, and may be NULL. */
struct search_paths {
    const char *symfs;
    const char *const *caches;     /* build-ID caches, tried before the user's own */
    const char *const *debug_dirs; /* separate debug files, tried before /usr/lib/debug */
    const char *const *files; /* binaries or debug files, for the modules with their build IDs */
    const char *const *switch_functions; /* more names of functions that switch stacks */
    bool debuginfod; /* ask the servers in DEBUGINFOD_URLS for what is not found here */
    bool no_lines;   /* leave DWARF unread */
};

enum module_status {
    MODULE_UNOPENED,
    MODULE_VERIFIED,   /* found, with the recorded build ID */
    MODULE_UNVERIFIED, /* found; the recording gives no build ID to compare */
    MODULE_MISSING,
    MODULE_WRONG_BUILD, /* only files with another build ID were found; none is used */
};

struct module {
    uint32_t id;      /* from 1, in the order of adding */
    const char *path; /* as the recording names it */
    struct build_id build_id;
    enum module_status status;
    const char *problem;  /* if there is no code: why, as a phrase */
    bool kernel_addition; /* a loadable module or a BPF program: there are many, and few run */
    struct module_contents *contents;
};

struct function {
    const struct module *module;
    uint64_t offset; /* of its entry */
    enum function_role role;
    const char *stored_name; /* if it comes from a store, and not from module_function_at() */
    uint32_t id; /* in the store; 0 until the stitcher, which alone touches this, assigns it */
    _Atomic uint64_t slowness_to_beat; /* the stitcher's; lets workers drop the faster calls */
};

/* An executable PT_LOAD segment. */
struct segment {
    uint64_t address, offset, size;
};

struct modules;

/* `search` must outlive the set. */
struct modules *modules_create(const struct search_paths *search);
void modules_destroy(struct modules *modules);

/* Also looks in this build-ID cache, such as an unpacked perf archive beside the recording. */
void modules_add_cache(struct modules *modules, const char *directory);

/* Where the recording was made; either may be NULL. That tells where its kernel's file is, and
 * whether this machine's vdso is the recorded one. */
void modules_set_origin(struct modules *modules, const char *host, const char *release);

/* The module with this recorded path and build ID (may be NULL), added if it is new. Opening it
 * tries the build-ID caches, --symfs and the path. Names such as [vdso] or //anon are never
 * taken as paths. */
struct module *modules_add(struct modules *modules, const char *path, const struct build_id *id);

/* A module whose bytes are in `file` and nowhere else: an ELF file, or else a memory dump. */
struct module *modules_add_file(struct modules *modules, const char *path, const char *file,
                                const struct build_id *id, bool is_elf);

/* A module without code, for which no file is sought. `problem` is a constant. */
struct module *modules_add_absent(struct modules *modules, const char *path, const char *problem);

/* A module that holds a copy of `bytes` at `offset` and nothing else. If `base` is not NULL this
 * is a patch of it: other offsets read as base's, and functions and lines are base's. */
struct module *modules_add_bytes(struct modules *modules, const char *path, struct module *base,
                                 uint64_t offset, const uint8_t *bytes, size_t size);

/* An open module without code, with the functions and lines of the debug file that has the build ID
 * of `module`; NULL if there is none. Its offsets count from the file's first address. */
struct module *modules_add_debug_file(struct modules *modules, const struct module *module);

/* Takes the function names of an ELF module, such as a kcore, from a kallsyms file. */
void module_use_kallsyms(struct module *module, const char *file);

size_t modules_count(const struct modules *modules);
struct module *modules_get(const struct modules *modules, uint32_t id);

/* Finds the file and checks its build ID, once. True if the module has code. Symbols and debug
 * information are read later, when first asked for. */
bool module_open(struct module *module);

/* Memory without a file, as a JIT compiler has. */
bool module_is_anonymous(const struct module *module);

bool module_is_patch(const struct module *module);

/* The files that a module's code and debug information come from; either may be NULL. `refusal` is
 * NULL, or says why a debug file with the module's name is not used. */
struct module_files {
    const char *code, *debug, *refusal;
};
struct module_files module_files(const struct module *module);

/* Changes when the file that was opened does: its own build ID or, without one, its time. */
uint64_t module_file_version(const struct module *module);

/* "verified", "unverified", "missing" or "wrong_build_id". */
const char *module_status_name(const struct module *module);

/* NULL if the file is an ELF file that can be read; else why not, as a phrase. */
const char *elf_file_problem(const char *path);

/* Lower-case hex, or "" without a build ID. */
void build_id_text(const struct build_id *id, char text[2 * MAX_BUILD_ID_BYTES + 1]);

/* The executable segments of an open ELF module. */
size_t module_segments(const struct module *module, const struct segment **segments);

/* Where a program starts; UNKNOWN for other modules. */
uint64_t module_entry_offset(const struct module *module);

/* The link-time address of the first PT_LOAD, and of a symbol (UNKNOWN if absent). */
uint64_t module_first_address(const struct module *module);
uint64_t module_symbol_address(const struct module *module, const char *name);

/* Copies up to `size` bytes from `offset` and returns how many there are; 0 without code. */
size_t module_read(const struct module *module, uint64_t offset, uint8_t *out, size_t size);

/* The function that owns the instruction at `offset`; never NULL. `*end` is the offset at which
 * that function's code stops being contiguous. A .cold part belongs to its parent. */
struct function *module_function_at(const struct module *module, uint64_t offset, enum isa isa,
                                    uint64_t *end);

/* The offset at which an exception lands if it passes the call that returns to `return_offset`;
 * UNKNOWN if that frame has no handler or clean-up code there. */
uint64_t module_landing_pad(const struct module *module, uint64_t return_offset);

/* If an OCaml exception handler is at `offset`, the size of the code before it that it guards;
 * else 0. */
uint64_t module_try_size(const struct module *module, uint64_t offset);

/* The demangled name, or one like "libfoo.so+0x1234"; a PLT stub is "name@plt". The caller frees.
 */
char *function_display_name(const struct function *function);

/* Calls `each` with the other names of the function's entry, demangled. */
void function_each_alias(const struct function *function,
                         void (*each)(void *context, const char *name), void *context);

/* Fills `locations` for `count` consecutive instructions; an item is NULL where there is no line.
 * False if none has one. Equal locations are the same pointer. */
bool module_locations(const struct module *module, uint64_t offset, const uint8_t *sizes,
                      size_t count, const struct source_location **locations);

/* Fills `locations` with up to `most` statements that begin at an instruction which has a location,
 * and leave no code there. Returns how many. */
size_t module_empty_statements(const struct module *module, uint64_t offset,
                               const struct source_location **locations, size_t most);

#endif
