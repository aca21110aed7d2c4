#include "indexer/pipeline/identity.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

#include "store/base/bytes.h"

enum { HASH_BLOCK_BYTES = 1 << 17 };

static bool hash_file(struct input_hash *hash, int descriptor, XXH3_state_t *state, uint8_t *block)
{
    ssize_t got = -1;
    for (off_t at = 0;
         !hash->cancelled && (got = pread(descriptor, block, HASH_BLOCK_BYTES, at)) > 0; at += got)
        XXH3_128bits_update(state, block, (size_t)got);
    return !got;
}

static void *hash_files(void *argument)
{
    struct input_hash *hash = argument;
    uint8_t *block = alloc_resize(NULL, HASH_BLOCK_BYTES, 1);
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    bool ok = true;
    vec_each (file, &hash->recording->files)
        ok = ok && hash_file(hash, file->descriptor, &state, block);
    XXH128_hash_t sum = XXH3_128bits_digest(&state);
    if (ok)
        snprintf(hash->text, sizeof hash->text, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
    free(block);
    hash->done = true;
    return NULL;
}

void input_hash_start(struct input_hash *hash, const struct recording *recording, const char *known)
{
    *hash = (struct input_hash){.recording = recording, .done = *known != 0};
    snprintf(hash->text, sizeof hash->text, "%s", known);
    if (!hash->done && !(hash->running = !pthread_create(&hash->thread, NULL, hash_files, hash)))
        hash_files(hash);
}

const char *input_hash_text(struct input_hash *hash, bool wait)
{
    if (wait && hash->running) {
        pthread_join(hash->thread, NULL);
        hash->running = false;
    }
    return hash->done ? hash->text : NULL;
}

void input_hash_stop(struct input_hash *hash)
{
    hash->cancelled = true;
    input_hash_text(hash, true);
}

static uint64_t key_of(struct buffer *facts)
{
    uint64_t key = XXH3_64bits(facts->data, facts->count) >> 1;
    vec_free(facts);
    return key;
}

static uint64_t stamp_files(const struct recording *recording, bool with_inode)
{
    struct buffer facts = {0};
    vec_each (file, &recording->files) {
        struct stat status = {0};
        fstat(file->descriptor, &status);
        buffer_signed(&facts, status.st_size);
        buffer_append(&facts, &status.st_mtim, sizeof status.st_mtim);
        if (with_inode) {
            buffer_varint(&facts, status.st_ino);
            buffer_append(&facts, &status.st_ctim, sizeof status.st_ctim);
        }
    }
    return key_of(&facts);
}

uint64_t input_version(const struct recording *recording)
{
    return stamp_files(recording, false);
}

uint64_t input_stamp(const struct recording *recording)
{
    return stamp_files(recording, true);
}

/* The program comes first, and its notes hold its build ID. */
static int add_own_build(struct dl_phdr_info *program, size_t size, void *facts)
{
    (void)size;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            buffer_append(facts, (void *)(program->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    }
    return 1;
}

static void add_list(struct buffer *facts, const char *const *list)
{
    for (; list && *list; list++)
        buffer_text(facts, *list);
    buffer_varint(facts, 0);
}

uint64_t job_key(const struct index_options *options, const struct recording *recording,
                 const struct plan *plan)
{
    const uint64_t numbers[] = {options->kind,
                                options->decoder,
                                options->no_code,
                                options->search.no_lines,
                                options->etm_formatted,
                                options->etm_tpiu,
                                options->search.debuginfod};
    const char *const texts[] = {
        TRACEDB_VERSION,        options->search.symfs,  options->cpu,       options->mtc_period,
        options->tsc_ctc_ratio, options->nominal_ratio, options->time_conv, options->tsc_hz,
        options->etm_protocol,  options->etm_core};
    const char *const *const lists[] = {
        options->search.caches, options->search.debug_dirs, options->search.switch_functions,
        options->elf_files,     options->bin_files,         options->etm_registers,
        options->filters};
    struct buffer facts = {0};
    buffer_append(&facts, numbers, sizeof numbers);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_text(&facts, texts[i] ? texts[i] : "");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        add_list(&facts, lists[i]);
    for (uint32_t id = 1; id <= modules_count(recording->modules); id++) {
        const struct module *module = modules_get(recording->modules, id);
        buffer_varint(&facts, module->status);
        buffer_append(&facts, module->build_id.bytes, module->build_id.size);
        buffer_varint(&facts, module_file_version(module));
    }
    vec_each (planned, &plan->pieces) {
        buffer_varint(&facts, planned->number);
        buffer_varint(&facts, planned->piece.end);
    }
    dl_iterate_phdr(add_own_build, &facts);
    return key_of(&facts);
}
