/* Finds where an Intel PT snapshot repeats the trace before it. Both are copies of one ring
 * buffer, so what they share is equal byte for byte. */
#include "indexer/input/perf/steps.h"

enum {
    SYNC_BYTES = sizeof PT_SYNC_PACKET - 1,
    /* The end of the older trace that is compared; it holds a PSB at perf's usual periods. */
    FIRST_TAIL_BYTES = 1 << 17,
    MAX_TAIL_BYTES = 1 << 27,
    /* A PSB and its header, whose TSC tells it from all others. */
    KEY_BYTES = 64,
    WINDOW_BYTES = 1 << 20,
    /* Without TSC packets, a loop can offer the same key at every PSB. */
    MAX_CANDIDATES = 1024,
};

struct search {
    struct source source;
    const struct perf_chunk *chunk;
    struct buffer tail; /* of the older trace, without what may be padding */
    size_t padding;
    size_t sync;    /* where the tail's last PSB starts */
    uint64_t older; /* the bytes of the stretch before that PSB */
    struct buffer scratch;
};

static bool find_last_sync(struct search *search)
{
    for (size_t end = search->tail.count; end >= SYNC_BYTES; end--) {
        search->sync = end - SYNC_BYTES;
        if (search->tail.data[search->sync] == 2 &&
            !memcmp(search->tail.data + search->sync, PT_SYNC_PACKET, SYNC_BYTES))
            return true;
    }
    return false;
}

/* Leaves the tail empty if there is no PSB to go by. */
static bool read_tail(struct search *search, const struct trace_buffer *buffer,
                      const struct stretch *stretch, struct error *error)
{
    struct buffer *tail = &search->tail;
    uint64_t limit = MIN_OF(
        stretch->size, MIN_OF(search->chunk->size + MAX_PADDING_BYTES, (uint64_t)MAX_TAIL_BYTES));
    for (size_t wanted = FIRST_TAIL_BYTES, size = 0; size < limit; wanted *= 4) {
        size = (size_t)MIN_OF(wanted, limit);
        vec_reserve(tail, size);
        if (!stretch_read(buffer, stretch, stretch->size - size, tail->data, size, error))
            return false;
        search->padding = 0;
        while (search->padding < MIN_OF(size, MAX_PADDING_BYTES) &&
               !tail->data[size - search->padding - 1])
            search->padding++;
        tail->count = size - search->padding;
        if (find_last_sync(search)) {
            search->older = stretch->size - size + search->sync;
            return true;
        }
        tail->count = 0;
    }
    return true;
}

/* Sets `*end` if the chunk agrees with the tail when the tail's last PSB is at `sync` in it. */
static bool try_candidate(struct search *search, uint64_t sync, uint64_t *end, struct error *error)
{
    size_t before = (size_t)MIN_OF(sync, MIN_OF(search->sync, (size_t)FIRST_TAIL_BYTES));
    size_t after = search->tail.count - search->sync;
    if (after > search->chunk->size - sync || (*end && sync > search->older))
        return true;
    vec_reserve(&search->scratch, before + after);
    uint8_t *copy = search->scratch.data;
    if (!source_read(&search->source, search->chunk->file_offset + sync - before, copy,
                     before + after, error))
        return false;
    /* The oldest bytes of a ring may be half overwritten; they count from their first PSB. */
    const uint8_t *first = memmem(copy, before + after, PT_SYNC_PACKET, SYNC_BYTES);
    size_t skipped = first ? (size_t)(first - copy) : 0;
    if (!memcmp(copy + skipped, search->tail.data + search->sync - before + skipped,
                before + after - skipped))
        *end = sync + after;
    return true;
}

/* Takes the longest overlap; one that reaches back past the stretch only if there is no other. */
static bool scan_chunk(struct search *search, uint64_t *end, struct error *error)
{
    const uint8_t *key = search->tail.data + search->sync;
    size_t key_size = MIN_OF(search->tail.count - search->sync, (size_t)KEY_BYTES);
    uint8_t *window = alloc_resize(NULL, WINDOW_BYTES + KEY_BYTES, 1);
    size_t candidates = 0;
    bool ok = true;
    for (uint64_t start = 0; ok && start < search->chunk->size; start += WINDOW_BYTES) {
        size_t size = (size_t)MIN_OF(search->chunk->size - start, WINDOW_BYTES + key_size - 1);
        ok = source_read(&search->source, search->chunk->file_offset + start, window, size, error);
        for (uint8_t *at = window; ok && candidates < MAX_CANDIDATES &&
                                   (at = memmem(at, size - (size_t)(at - window), key, key_size));
             at++, candidates++)
            ok = try_candidate(search, start + (size_t)(at - window), end, error);
    }
    free(window);
    if (candidates == MAX_CANDIDATES)
        *end = 0;
    return ok;
}

bool pt_find_overlap(const struct trace_buffer *buffer, struct stretch *stretch,
                     const struct perf_chunk *chunk, uint64_t *repeated, struct error *error)
{
    struct search search = {.source = {buffer->file, buffer->descriptor, 0}, .chunk = chunk};
    *repeated = 0;
    bool ok = read_tail(&search, buffer, stretch, error) &&
              (!search.tail.count || scan_chunk(&search, repeated, error));
    if (*repeated)
        stretch_shorten(stretch, search.padding);
    vec_free(&search.tail);
    vec_free(&search.scratch);
    return ok;
}
