#include "indexer/input/perf/etm_fragments.h"

#include "indexer/input/arm/etm_reader.h"

/* One of perf's buffers: a CPU's or a thread's. */
struct stream {
    vec(struct perf_chunk) chunks; /* by offset, without padding or overlap */
    struct perf_origin origin;     /* of its latest record */
    uint64_t covered;              /* the offset up to which there are fragments */
    bool raw, has_records;
};

struct cutter {
    struct fragments *fragments;
    bool per_thread, snapshots;
    struct map by_owner;
    vec(struct stream *) streams;
};

static struct stream *stream_of(struct cutter *cutter, const struct perf_origin *origin)
{
    uint64_t owner = (uint64_t)(cutter->per_thread ? origin->thread.tid : origin->cpu);
    struct stream *stream = map_get(&cutter->by_owner, owner);
    if (!stream) {
        stream = alloc_zeroed(1, sizeof *stream);
        stream->origin = *origin;
        map_put(&cutter->by_owner, owner, stream);
        vec_push(&cutter->streams, stream);
    }
    return stream;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct perf_chunk *a = left, *b = right;
    return a->offset != b->offset ? ORDER_OF(a->offset, b->offset)
                                  : ORDER_OF(a->file_offset, b->file_offset);
}

static void order_chunks(struct stream *stream)
{
    vec_sort(&stream->chunks, compare_chunks);
    vec_each (chunk, &stream->chunks) {
        uint64_t next = chunk == vec_last(&stream->chunks) ? UINT64_MAX : chunk[1].offset;
        chunk->size = MIN_OF(chunk->size, next - chunk->offset);
    }
}

static struct stretch *add_fragment(struct fragments *fragments, const struct perf_origin *origin,
                                    bool raw)
{
    vec_push(fragments,
             (struct fragment){.origin = *origin, .order = fragments->count, .raw = raw});
    return &vec_last(fragments)->stretch;
}

static void add_loss(struct fragments *fragments, const struct stream *stream, const char *cause)
{
    stretch_set_loss(add_fragment(fragments, &stream->origin, stream->raw), EVENT_LOST_DATA, "%s",
                     cause);
}

static size_t first_chunk_after(const struct stream *stream, uint64_t offset)
{
    return vec_count_while(chunk, &stream->chunks, chunk->offset + chunk->size <= offset);
}

/* Makes fragments of what the file has of the stream from `covered` to `end`. If `expected`, the
 * kernel wrote all of that, so what is absent is lost. */
static void cover(struct cutter *cutter, struct stream *stream, uint64_t end, bool expected)
{
    const char *absent = cutter->snapshots ? "trace was overwritten before a snapshot was taken"
                                           : "the kernel reported trace that is not in the file";
    struct stretch *stretch = NULL;
    for (size_t i = first_chunk_after(stream, stream->covered);
         i < stream->chunks.count && stream->covered < end; i++) {
        const struct perf_chunk *chunk = &stream->chunks.data[i];
        uint64_t from = MAX_OF(stream->covered, chunk->offset);
        uint64_t to = MIN_OF(end, chunk->offset + chunk->size);
        if (from >= end)
            break;
        if (!expected && to - from < ETM_FRAME_BYTES) /* padding */
            continue;
        if (expected && from > stream->covered)
            add_loss(cutter->fragments, stream, absent);
        if (!stretch || from > stream->covered || !expected)
            stretch = add_fragment(cutter->fragments, &stream->origin, stream->raw);
        stretch_append(stretch, chunk->file_offset + (from - chunk->offset), to - from);
        stream->covered = to;
    }
    if (expected && stream->covered < end)
        add_loss(cutter->fragments, stream, absent);
    stream->covered = MAX_OF(stream->covered, end);
}

static void add_record(struct cutter *cutter, const struct perf_aux *aux)
{
    struct stream *stream = stream_of(cutter, &aux->origin);
    uint64_t ns = MAX_OF(stream->origin.ns, aux->origin.ns);
    stream->origin = aux->origin;
    stream->origin.ns = ns;
    stream->raw = aux->flags & AUX_CORESIGHT_RAW;
    stream->has_records = true;
    if (aux->size) {
        bool backwards = aux->flags & AUX_OVERWRITE; /* the offset is then the end */
        uint64_t start = aux->offset - (backwards ? MIN_OF(aux->size, aux->offset) : 0);
        if (!cutter->snapshots) /* trace whose record was lost */
            cover(cutter, stream, start, false);
        stream->covered = MAX_OF(stream->covered, start);
        cover(cutter, stream, backwards ? aux->offset : start + aux->size, true);
    }
    if (!(aux->flags & (AUX_TRUNCATED | AUX_PARTIAL | AUX_COLLISION)))
        return;
    struct stretch *last = aux->size && cutter->fragments->count
                               ? &vec_last(cutter->fragments)->stretch
                               : add_fragment(cutter->fragments, &stream->origin, stream->raw);
    stretch_set_loss(last, EVENT_LOST_DATA,
                     "the trace buffer filled up; record with a larger one (perf record -m,SIZE)");
}

static int compare_fragments(const void *left, const void *right)
{
    const struct fragment *a = left, *b = right;
    return a->origin.ns != b->origin.ns ? ORDER_OF(a->origin.ns, b->origin.ns)
                                        : ORDER_OF(a->order, b->order);
}

void perf_etm_fragments(struct perf_data *perf, bool per_thread, bool snapshots,
                        struct fragments *fragments)
{
    struct cutter cutter = {
        .fragments = fragments, .per_thread = per_thread, .snapshots = snapshots};
    vec_each (chunk, &perf->chunks) {
        struct thread_ref nobody = {-1, -1};
        struct perf_origin origin = {0, chunk->cpu,
                                     per_thread ? perf_thread(perf, chunk->tid) : nobody};
        struct stream *stream = stream_of(&cutter, &origin);
        vec_push(&stream->chunks, *chunk);
    }
    vec_each (stream, &cutter.streams)
        order_chunks(*stream);
    vec_each (aux, &perf->aux)
        add_record(&cutter, aux);
    vec_each (stream, &cutter.streams) {
        if (!snapshots || !(*stream)->has_records)
            cover(&cutter, *stream, UINT64_MAX, false);
        vec_free(&(*stream)->chunks);
    }
    vec_each (loss, &perf->losses)
        stretch_set_loss(add_fragment(fragments, loss, true), EVENT_LOST_RECORDS,
                         "perf lost records here, so mappings and threads are in doubt");
    vec_sort(fragments, compare_fragments);
    vec_free(&cutter.streams);
    map_free_all(&cutter.by_owner);
}

void perf_etm_free_fragments(struct fragments *fragments)
{
    vec_each (fragment, fragments) {
        vec_free(&fragment->stretch.extents);
        free(fragment->stretch.loss);
    }
    vec_free(fragments);
}
