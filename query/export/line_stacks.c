#include "query/export/line_stacks.h"

#include "query/analysis/call_parts.h"
#include "query/engine/parallel_scan.h"
#include "store/lists.h"

/* pprof needs some seconds for this many. */
enum { MOST_SAMPLES = 1000000, FEWEST_PARTS = 100 };
enum { CACHE_SLOTS = 1 << 12 };

struct call_path line_stacks_path(const struct line_stacks *stacks, size_t item)
{
    const struct count *path = &stacks->paths.items.data[item];
    return (struct call_path){(uint32_t)path->key.owner,
                              (uint32_t)path->key.detail,
                              {path->key.place},
                              (uint32_t)path->values[0],
                              (uint32_t)path->values[1]};
}

struct line_sample line_stacks_sample(const struct line_stacks *stacks, size_t item)
{
    const struct count *sample = &stacks->samples.items.data[item];
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the key was a pointer
    const struct source_location *location = (const void *)(uintptr_t)sample->key.place;
    return (struct line_sample){(uint32_t)sample->key.owner, (uint32_t)sample->key.detail, location,
                                sample->values[0], sample->values[1]};
}

void line_stacks_rename_path(struct line_stacks *stacks, size_t item, uint32_t function,
                             const struct source_location *call)
{
    struct count_key *key = &stacks->paths.items.data[item].key;
    *key = (struct count_key){key->owner, (uintptr_t)call, function};
}

void line_stacks_rename_sample(struct line_stacks *stacks, size_t item, uint32_t function,
                               const struct source_location *location)
{
    struct count_key *key = &stacks->samples.items.data[item].key;
    *key = (struct count_key){key->owner, (uintptr_t)location, function};
}

static void add_empty_path(struct line_stacks *stacks)
{
    count_table_find(&stacks->paths, (struct count_key){.owner = UNKNOWN});
}

static uint32_t add_path(struct line_stacks *stacks, struct call_path path)
{
    uint32_t item = count_table_find(
        &stacks->paths, (struct count_key){path.parent, path.return_address, path.function});
    struct count *paths = stacks->paths.items.data;
    if (!paths[item].values[0]) {
        paths[item].values[0] = path.thread;
        paths[item].values[1] = paths[path.parent].values[1] + 1;
    }
    return item;
}

static void add_sample(struct line_stacks *stacks, struct line_sample sample)
{
    struct count count = {{sample.path, (uintptr_t)sample.location, sample.function},
                          {sample.instructions, sample.ns}};
    count_table_add(&stacks->samples, &count, 1, 1);
}

void line_stacks_release(struct line_stacks *stacks)
{
    count_table_release(&stacks->paths);
    count_table_release(&stacks->samples);
}

/* Releases `from`. Its paths that are too deep, or marked in `light` (which may be NULL), are left
 * out from their first such call on. */
static void move_stacks(struct line_stacks *into, struct line_stacks *from, const bool *light)
{
    uint32_t *moved = alloc_zeroed(from->paths.items.count + 1, sizeof *moved);
    add_empty_path(into);
    for (size_t i = 1; i < from->paths.items.count; i++) {
        struct call_path path = line_stacks_path(from, i);
        path.parent = moved[path.parent];
        if (path.parent && !line_stacks_path(into, path.parent).function) {
            moved[i] = path.parent;
            continue;
        }
        bool too_deep = path.depth > into->max_depth;
        into->cut_by_depth |= too_deep;
        if (too_deep || (light && light[i]))
            path.function = 0;
        moved[i] = add_path(into, path);
    }
    for (size_t i = 0; i < from->samples.items.count; i++) {
        struct line_sample sample = line_stacks_sample(from, i);
        sample.path = moved[sample.path];
        add_sample(into, sample);
    }
    into->cut_by_depth |= from->cut_by_depth;
    alloc_free(moved);
    line_stacks_release(from);
}

/* Marks the paths with at most one part in `parts` of both the instructions and the time. */
static bool *find_light_paths(const struct line_stacks *stacks, uint64_t parts)
{
    size_t count = stacks->paths.items.count;
    struct cost *totals = alloc_zeroed(count, sizeof *totals);
    bool *light = alloc_zeroed(count, sizeof *light);
    for (size_t i = 0; i < stacks->samples.items.count; i++) {
        struct line_sample sample = line_stacks_sample(stacks, i);
        cost_add(&totals[sample.path], (struct cost){sample.instructions, sample.ns});
    }
    for (size_t i = count; --i;)
        cost_add(&totals[line_stacks_path(stacks, i).parent], totals[i]);
    for (size_t i = 1; i < count; i++)
        light[i] = totals[i].instructions <= totals->instructions / parts &&
                   totals[i].ns <= totals->ns / parts;
    alloc_free(totals);
    return light;
}

/* Leaves room, so that not every piece needs this. The lines themselves stay, however many. */
static void limit_samples(struct line_stacks *stacks)
{
    if (stacks->samples.items.count <= MOST_SAMPLES)
        return;
    uint64_t parts = stacks->light_parts ? stacks->light_parts : MOST_SAMPLES / 10;
    do {
        struct line_stacks kept = {stacks->max_depth, .light_parts = parts};
        bool *light = find_light_paths(stacks, parts);
        move_stacks(&kept, stacks, light);
        *stacks = kept;
        alloc_free(light);
    } while (stacks->samples.items.count > (size_t)MOST_SAMPLES / 4 * 3 &&
             (parts /= 2) >= FEWEST_PARTS);
}

void line_stacks_add(struct line_stacks *stacks, struct line_stacks *more)
{
    bool *light = stacks->light_parts && more->paths.items.count
                      ? find_light_paths(more, stacks->light_parts)
                      : NULL;
    if (more->light_parts && (!stacks->light_parts || more->light_parts < stacks->light_parts))
        stacks->light_parts = more->light_parts;
    move_stacks(stacks, more, light);
    limit_samples(stacks);
    alloc_free(light);
}

struct request {
    struct line_stacks *stacks;
    struct map with_lines; /* the modules that have any */
};

struct open_path {
    uint32_t path, function;
    uint64_t callees_ns;
    bool lacks_lines; /* is known to, so that the places of its calls do not matter */
};

/* One span's replay. */
struct walk {
    const struct request *request;
    struct scan *scan;
    uint32_t thread;
    uint32_t module; /* of the last block */
    bool module_lacks_lines;
    struct line_stacks stacks;
    vec(struct open_path) open;
    vec(struct cost) own;      /* by path */
    struct count_table blocks; /* the runs of a part of a block on a path */
    struct {
        const struct block *block;
        uint32_t path, item;
    } recent[CACHE_SLOTS];
};

static uint32_t path_to_frame(struct walk *walk, const struct frame *frame)
{
    const struct open_path *caller = walk->open.count ? vec_last(&walk->open) : NULL;
    bool has_place = caller && !caller->lacks_lines && frame->shape.kind == FRAME_CALL;
    uint32_t path =
        add_path(&walk->stacks, (struct call_path){.parent = caller ? caller->path : 0,
                                                   frame->function,
                                                   {has_place ? frame->return_address : UNKNOWN},
                                                   .thread = walk->thread});
    while (walk->own.count <= path)
        vec_push(&walk->own, (struct cost){0});
    return path;
}

static void see_open(void *context, const struct call_part *part)
{
    struct walk *walk = context;
    uint32_t path = path_to_frame(walk, &scan_stack(walk->scan).frames[part->depth]);
    vec_push(&walk->open, (struct open_path){path, part->function, 0, false});
}

static void see_close(void *context, const struct call_part *part)
{
    struct walk *walk = context;
    const struct open_path *open = &walk->open.data[--walk->open.count];
    walk->own.data[open->path].ns += part->total.ns - open->callees_ns;
    if (walk->open.count)
        vec_last(&walk->open)->callees_ns += part->total.ns;
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct walk *walk = context;
    const struct block *block = at->block;
    struct open_path *open = vec_last(&walk->open);
    uint32_t path = open->path, item;
    unsigned first = span_skip(&walk->scan->span, index);
    if (unlikely(at->module != walk->module)) {
        walk->module = at->module;
        walk->module_lacks_lines = !map_get(&walk->request->with_lines, at->module);
    }
    if (walk->module_lacks_lines && block->function == open->function) {
        open->lacks_lines = true;
        walk->own.data[path].instructions += count - first;
        return;
    }
    if (unlikely(block->function != open->function)) { /* a stub has no part */
        struct call_stack stack = scan_stack(walk->scan);
        if (stack.depth > walk->open.count)
            path = path_to_frame(walk, &stack.frames[stack.depth - 1]);
    }
    bool whole = !first && count == block->count;
    __auto_type recent = &walk->recent[map_hash((uintptr_t)block + path) % CACHE_SLOTS];
    if (likely(whole && recent->block == block && recent->path == path)) {
        item = recent->item;
    } else {
        item = count_table_find(&walk->blocks,
                                (struct count_key){(uint64_t)at->module << 32 | path,
                                                   (uintptr_t)block, first << 8 | count});
        if (whole)
            *recent = (__typeof__(*recent)){block, path, item};
    }
    walk->blocks.items.data[item].values[0]++;
}

/* Takes the instructions, and their share of the time, from what the path has left. */
static void add_line(struct walk *walk, struct line_sample sample)
{
    struct cost *left = &walk->own.data[sample.path];
    sample.ns = (uint64_t)((__uint128_t)left->ns * sample.instructions / left->instructions);
    *left = cost_less(*left, (struct cost){sample.instructions, sample.ns});
    add_sample(&walk->stacks, sample);
}

static bool add_lines(struct walk *walk, struct error *error)
{
    vec_each (runs, &walk->blocks.items)
        walk->own.data[(uint32_t)runs->key.owner].instructions +=
            runs->values[0] * ((runs->key.detail & 0xff) - (runs->key.detail >> 8));
    vec_each (runs, &walk->blocks.items) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the key was a pointer
        const struct block *block = (const void *)(uintptr_t)runs->key.place;
        const struct block_detail *detail =
            store_block_detail(walk->scan->store, (uint32_t)(runs->key.owner >> 32), block, error);
        if (!detail)
            return false;
        const struct source_location *const *locations = detail->locations;
        for (size_t first = runs->key.detail >> 8, end = runs->key.detail & 0xff, i; first < end;
             first = i) {
            for (i = first; i < end && (!locations || locations[i] == locations[first]);)
                i++;
            add_line(walk, (struct line_sample){.path = (uint32_t)runs->key.owner,
                                                block->function,
                                                locations ? locations[first] : NULL,
                                                runs->values[0] * (i - first)});
        }
    }
    /* What is left has no lines, or only waited. */
    for (uint32_t path = 1; path < walk->own.count; path++) {
        struct cost left = walk->own.data[path];
        if (left.instructions || left.ns)
            add_sample(&walk->stacks,
                       (struct line_sample){path, line_stacks_path(&walk->stacks, path).function,
                                            NULL, left.instructions, left.ns});
    }
    return true;
}

/* `wait` is NULL, or the wait that follows the span. */
static bool add_stacks(const struct request *request, struct line_stacks *stacks, struct scan *scan,
                       const struct span *span, const struct window_wait *wait, struct error *error)
{
    struct walk *walk = alloc_zeroed(1, sizeof *walk);
    walk->request = request;
    walk->scan = scan;
    walk->thread = span->thread->id;
    add_empty_path(&walk->stacks);
    struct part_observer observer = {walk, see_open, see_close,
                                     .execute = wait ? NULL : see_execution};
    bool ok = (wait ? parts_of_wait(scan, wait, &observer, error)
                    : parts_of_span(scan, span, &observer, error)) &&
              add_lines(walk, error);
    if (!wait && !stacks->paths.items.count) /* a piece's first; merging it cuts the depth */
        *stacks = walk->stacks;
    else
        move_stacks(stacks, &walk->stacks, NULL);
    count_table_release(&walk->blocks);
    vec_free(&walk->open);
    vec_free(&walk->own);
    alloc_free(walk);
    return ok;
}

static bool scan_piece(const void *context, void *piece, struct scan *scan, const struct span *span,
                       struct error *error)
{
    const struct request *request = context;
    ((struct line_stacks *)piece)->max_depth = request->stacks->max_depth;
    return add_stacks(request, piece, scan, span, NULL, error);
}

static void merge_piece(void *context, void *piece)
{
    line_stacks_add(((struct request *)context)->stacks, piece);
}

static bool add_wait(void *context, struct scan *scan, const struct window_wait *wait,
                     struct error *error)
{
    const struct request *request = context;
    return add_stacks(request, request->stacks, scan, &wait->after, wait, error);
}

bool range_line_stacks(struct store *store, const struct range *range, struct line_stacks *stacks,
                       struct error *error)
{
    struct request request = {.stacks = stacks};
    struct arena texts = {0};
    struct module_list modules = {0};
    bool ok = store_list_modules(store, &texts, &modules, error);
    vec_each (module, &modules)
        if (module->has_lines)
            map_put(&request.with_lines, module->id, module);
    struct parallel_scan question = {&request, sizeof *stacks, scan_piece, merge_piece};
    ok = ok && parallel_scan_run_short(store, range, &question, error) &&
         range_each_window_wait(store, range, add_wait, &request, error);
    map_free(&request.with_lines);
    vec_free(&modules);
    arena_free(&texts);
    return ok;
}
