#include "query/analysis/stepping/hit_counts.h"

#include "query/analysis/stepping/hit_replay.h"
#include "store/counts/running.h"

struct point {
    uint64_t index;
    uint64_t hits;    /* before it; UNKNOWN until its row has been read */
    uint64_t ordinal; /* of that row */
};

struct hit_counts {
    struct store *store;
    const struct target *target;
    const struct thread_row *thread;
    vec(struct point) points; /* by index, from the thread's start */
    struct map offsets;       /* of the target's blocks */
};

static int compare_stretches(const void *a, const void *b)
{
    return ORDER_OF(((const struct stretch_row *)a)->first_index,
                    ((const struct stretch_row *)b)->first_index);
}

/* A point on either side of each stretch's entries; those of several functions can overlap. */
static bool add_stretches(struct hit_counts *counts, struct error *error)
{
    struct stretch_list rows = {0};
    bool ok = true;
    vec_each (function, &counts->target->functions)
        ok = ok && store_list_stretches(counts->store, *function, counts->thread->id, 0, INT64_MAX,
                                        &rows, error);
    vec_sort(&rows, compare_stretches);
    vec_each (row, &rows) {
        struct point last = *vec_last(&counts->points);
        if (!row->entries)
            continue;
        if (row->first_index > last.index)
            vec_push(&counts->points, (struct point){row->first_index, last.hits, 0});
        else if (row->first_index < last.index && counts->points.count > 1)
            counts->points.count--;
        vec_push(&counts->points, (struct point){MAX_OF(last.index, row->last_index + 1),
                                                 last.hits + row->entries, 0});
    }
    /* A call after the last instruction is an entry, but no hit. */
    while (counts->points.count > 1 &&
           vec_last(&counts->points)->index > thread_end(counts->thread))
        counts->points.count--;
    vec_free(&rows);
    return ok;
}

static bool add_rows(struct hit_counts *counts, struct error *error)
{
    struct count_points rows = {0};
    bool ok = store_count_points(counts->store, counts->thread, COUNT_BLOCKS, &rows, error);
    vec_each (row, &rows)
        if (row->index > vec_last(&counts->points)->index)
            vec_push(&counts->points, (struct point){row->index, UNKNOWN, row->ordinal});
    vec_free(&rows);
    map_each (entry, &counts->target->marks)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the keys are blocks
        map_put(&counts->offsets, ((const struct block *)(uintptr_t)entry->key)->offset, counts);
    return ok;
}

struct hit_counts *hit_counts_create(struct store *store, const struct target *target,
                                     const struct thread_row *thread, struct error *error)
{
    struct hit_counts *counts = alloc_zeroed(1, sizeof *counts);
    *counts = (struct hit_counts){store, target, .thread = thread};
    vec_push(&counts->points, (struct point){.index = thread->first_index});
    /* The index does not count inlined calls. */
    if (store->view || (target->kind == TARGET_ENTRIES ? add_stretches : add_rows)(counts, error))
        return counts;
    hit_counts_destroy(counts);
    return NULL;
}

void hit_counts_destroy(struct hit_counts *counts)
{
    vec_free(&counts->points);
    map_free(&counts->offsets);
    alloc_free(counts);
}

static bool read_point(struct hit_counts *counts, size_t number, struct error *error)
{
    struct point *point = &counts->points.data[number];
    if (point->hits != UNKNOWN)
        return true;
    struct count_list row = {0};
    bool ok =
        store_running_counts(counts->store, counts->thread->id, COUNT_BLOCKS,
                             (struct summary_point){point->index, point->ordinal}, &row, error);
    uint64_t hits = 0;
    vec_each (count, &row) {
        struct count_key key = count->key;
        if (!ok || !map_get(&counts->offsets, key.place))
            continue;
        const struct block *block = store_block(counts->store, (uint32_t)key.owner, key.place,
                                                (uint8_t)(key.detail >> 16), error);
        const bool *marks = block ? map_get(&counts->target->marks, (uintptr_t)block) : NULL;
        for (unsigned i = (uint8_t)(key.detail >> 8);
             marks && i < MIN_OF((uint8_t)key.detail, block->count); i++)
            hits += marks[i] * count->values[BLOCK_RUNS];
        ok = block;
    }
    vec_free(&row);
    point->hits = ok ? hits : UNKNOWN;
    return ok;
}

/* The last point at or before the index. */
static size_t point_at(const struct hit_counts *counts, uint64_t index)
{
    size_t number = counts->points.count - 1;
    while (number && counts->points.data[number].index > index)
        number--;
    return number;
}

/* The last point with at most so many hits. It and the next have then been read. */
static bool point_with(struct hit_counts *counts, uint64_t hits, size_t *number,
                       struct error *error)
{
    *number = 0;
    for (size_t high = counts->points.count; *number + 1 < high;) {
        size_t middle = (*number + high) / 2;
        if (!read_point(counts, middle, error))
            return false;
        *(counts->points.data[middle].hits <= hits ? number : &high) = middle;
    }
    return true;
}

static void remember(struct hit_counts *counts, uint64_t index, uint64_t hits)
{
    size_t number = point_at(counts, index);
    if (counts->points.data[number].index != index) {
        vec_reserve(&counts->points, 1);
        struct point *at = &counts->points.data[++number];
        memmove(at + 1, at, (counts->points.count++ - number) * sizeof *at);
    }
    counts->points.data[number] = (struct point){index, hits, 0};
}

static bool replay(const struct hit_counts *counts, uint64_t first, uint64_t end, bool backward,
                   uint64_t wanted, struct hit_replay *search, struct error *error)
{
    *search = (struct hit_replay){counts->store, counts->target,
                                  span_of(counts->thread, first, end), backward, .wanted = wanted};
    struct id_list chunks = {0};
    bool ok = hit_replay_chunks(search, &chunks, error) &&
              hit_replay_run(search, chunks.data, chunks.count, error);
    vec_free(&chunks);
    return ok;
}

bool hits_before(struct hit_counts *counts, uint64_t index, uint64_t *hits, struct error *error)
{
    size_t number = point_at(counts, index);
    bool is_last = number + 1 == counts->points.count;
    if (!read_point(counts, number, error) || (!is_last && !read_point(counts, number + 1, error)))
        return false;
    struct point low = counts->points.data[number], high = counts->points.data[number + !is_last];
    *hits = low.hits;
    if (!is_last && low.hits == high.hits)
        return true;
    bool from_high = !is_last && high.index - index < index - low.index;
    struct hit_replay search;
    if (!replay(counts, from_high ? index : low.index, from_high ? high.index : index, false,
                UNKNOWN, &search, error))
        return false;
    *hits = from_high ? high.hits - search.count : low.hits + search.count;
    remember(counts, index, *hits);
    return true;
}

bool index_of_hit(struct hit_counts *counts, uint64_t number, uint64_t *index, struct error *error)
{
    size_t before;
    if (!point_with(counts, number - 1, &before, error))
        return false;
    bool is_last = before + 1 == counts->points.count;
    struct point low = counts->points.data[before],
                 high = is_last ? (struct point){thread_end(counts->thread), UNKNOWN, 0}
                                : counts->points.data[before + 1];
    *index = low.index;
    if (!is_last && high.index == low.index + 1)
        return true;
    bool backward = !is_last && high.hits - number < number - low.hits - 1;
    struct hit_replay search;
    if (!replay(counts, low.index, high.index, backward,
                backward ? high.hits - number + 1 : number - low.hits, &search, error))
        return false;
    *index = search.index;
    if (search.index == UNKNOWN && !is_last)
        return store_damaged(counts->store, error, "its index counts hits that a replay lacks");
    if (search.index == UNKNOWN) {
        remember(counts, high.index, low.hits + search.count);
    } else {
        remember(counts, search.index, number - 1);
        remember(counts, search.index + 1, number);
    }
    return true;
}

bool skip_to_hits(struct hit_counts *counts, struct span *span, bool backward, struct span *part,
                  struct error *error)
{
    const struct point *points = counts->points.data;
    size_t count = counts->points.count,
           number = point_at(counts, backward ? span->end - 1 : span->first);
    size_t known = number + backward; /* the point on the side that the search comes from */
    if (known < count && !read_point(counts, known, error))
        return false;
    if (known < count && backward && !points[known].hits)
        span->end = span->first;
    else if (known < count && !point_with(counts, points[known].hits - backward, &number, error))
        return false;
    uint64_t first = points[number].index,
             end = number + 1 < count ? points[number + 1].index : UNKNOWN;
    if (backward)
        span->end = MAX_OF(MIN_OF(span->end, end), span->first);
    else
        span->first = MIN_OF(MAX_OF(span->first, first), span->end);
    *part = span_of(span->thread, MAX_OF(span->first, first), MIN_OF(span->end, end));
    if (part->first == part->end)
        *part = *span;
    return true;
}
