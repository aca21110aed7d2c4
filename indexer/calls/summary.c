#include "indexer/calls/summary.h"

#include <stdatomic.h>

#include "indexer/graph/function_counters.h"
#include "store/slowest.h"

void summary_release(struct summary *summary)
{
    vec_free(&summary->functions);
    map_free(&summary->usages);
    map_free(&summary->stub_targets);
    arena_free(&summary->arena);
}

struct alias_context {
    struct writer *writer;
    uint32_t function;
};

static void add_alias(void *context, const char *name)
{
    const struct alias_context *alias = context;
    write_alias(alias->writer, name, alias->function);
}

void write_aliases(struct writer *writer, const struct function *function, uint32_t id)
{
    function_each_alias(function, add_alias, &(struct alias_context){writer, id});
}

uint32_t summary_add_function(struct summary *summary, struct function *function)
{
    vec_push(
        &summary->functions,
        (struct known_function){function, arena_alloc(&summary->arena, sizeof(struct ranking))});
    function->id = (uint32_t)summary->functions.count;
    char *name = function_display_name(function);
    write_function(summary->writer, &(struct function_row){function->id, function->module->id, name,
                                                           function->offset, function->role});
    free(name);
    write_aliases(summary->writer, function, function->id);
    return function->id;
}

static struct ranking *ranking_of(const struct summary *summary, uint32_t function)
{
    return summary->functions.data[function - 1].ranking;
}

struct usage *summary_usage(struct summary *summary, uint32_t thread, uint32_t function)
{
    uint64_t key = (uint64_t)thread << 32 | function;
    struct usage *usage = map_get(&summary->usages, key);
    if (!usage) {
        usage = arena_alloc(&summary->arena, sizeof *usage);
        usage->function = function;
        usage->thread = thread;
        map_put(&summary->usages, key, usage);
    }
    return usage;
}

void summary_touch(struct summary *summary, struct usage *usage, uint64_t ordinal)
{
    struct stretch_row *row = &usage->stretch;
    uint64_t stretch = ordinal / STRETCH_CHUNKS, bit = UINT64_C(1) << ordinal % STRETCH_CHUNKS;
    usage->changed = true;
    if (row->stretch != stretch) {
        if (row->chunk_mask)
            write_stretch(summary->writer, usage->function, usage->thread, row);
        *row = (struct stretch_row){.stretch = stretch};
    }
    row->chunk_mask |= bit;
}

void usage_add_entries(struct usage *usage, uint64_t entries, uint64_t first, uint64_t last)
{
    if (!usage->stretch.entries)
        usage->stretch.first_index = first;
    usage->stretch.last_index = last;
    usage->stretch.entries += entries;
    usage->costs.entries += entries;
}

void summary_end_call(struct summary *summary, struct usage *usage, const struct call *call,
                      uint64_t stretch)
{
    struct stretch_row *row = &usage->stretch;
    if (row->stretch == stretch) {
        row->max_instructions = MAX_OF(row->max_instructions, call->instructions);
        row->max_ns = MAX_OF(row->max_ns, call->duration_ns);
        usage->changed = true;
    } else {
        write_late_call(summary->writer, call, stretch);
    }
    if (call->complete)
        summary_rank_call(summary, call);
}

static void publish_rank(const struct known_function *known)
{
    const struct call *last = &known->ranking->calls[SLOWEST_CALLS_KEPT - 1];
    if (known->ranking->count == SLOWEST_CALLS_KEPT)
        atomic_store_explicit(&known->function->slowness_to_beat,
                              slowness_to_beat(last->duration_ns, last->instructions),
                              memory_order_relaxed);
}

void summary_rank_call(struct summary *summary, const struct call *call)
{
    struct ranking *ranking = ranking_of(summary, call->function);
    struct call *calls = ranking->calls;
    if (ranking->count < SLOWEST_CALLS_KEPT)
        ranking->count++;
    else if (!call_is_slower(call, &calls[SLOWEST_CALLS_KEPT - 1]))
        return;
    size_t at = ranking->count - 1;
    for (; at && call_is_slower(call, &calls[at - 1]); at--)
        calls[at] = calls[at - 1];
    calls[at] = *call;
    ranking->changed = true;
    publish_rank(&summary->functions.data[call->function - 1]);
}

void summary_note_stub_target(struct summary *summary, uint32_t stub, uint32_t target)
{
    uint64_t key = (uint64_t)stub << 32 | target;
    if (map_get(&summary->stub_targets, key))
        return;
    map_put(&summary->stub_targets, key, summary);
    const struct function *function = summary_function(summary, target);
    char *alias = stub_target_name(summary_function(summary, stub));
    char *name = function_display_name(function);
    if (alias && !role_forwards(function->role) && strcmp(alias, name) != 0)
        write_alias(summary->writer, alias, target);
    free(alias);
    free(name);
}

static int compare_usages(const void *a, const void *b)
{
    const struct usage *x = *(struct usage *const *)a, *y = *(struct usage *const *)b;
    return x->function != y->function ? ORDER_OF(x->function, y->function)
                                      : ORDER_OF(x->thread, y->thread);
}

void summary_write_running_costs(struct summary *summary, uint32_t thread,
                                 struct summary_point point)
{
    struct cost_list list = {0};
    map_each (entry, &summary->usages) {
        const struct usage *usage = entry->value;
        if (usage->thread == thread)
            vec_push(&list, (struct function_costs){usage->function, usage->costs});
    }
    write_running_costs(summary->writer, thread, point, &list);
    vec_free(&list);
}

static void write_changed_rankings(struct summary *summary)
{
    vec(struct call) calls = {0};
    for (size_t page = 0; page <= summary->functions.count; page += SLOWEST_PAGE_FUNCTIONS) {
        size_t first = MAX_OF(page, 1);
        size_t end = MIN_OF(page + SLOWEST_PAGE_FUNCTIONS, summary->functions.count + 1);
        bool changed = false;
        for (size_t id = first; id < end; id++)
            changed |= ranking_of(summary, (uint32_t)id)->changed;
        calls.count = 0;
        for (size_t id = first; changed && id < end; id++) {
            struct ranking *ranking = ranking_of(summary, (uint32_t)id);
            for (size_t i = 0; i < ranking->count; i++)
                vec_push(&calls, ranking->calls[i]);
            ranking->changed = false;
        }
        write_slowest_calls(summary->writer, calls.data, calls.count);
    }
    vec_free(&calls);
}

void summary_write(struct summary *summary)
{
    vec(struct usage *) changed = {0};
    map_each (entry, &summary->usages)
        if (((struct usage *)entry->value)->changed)
            vec_push(&changed, entry->value);
    vec_sort(&changed, compare_usages); /* SQLite inserts fastest in the order of the key */
    vec_each (item, &changed) {
        struct usage *usage = *item;
        write_costs(summary->writer, usage->function, usage->thread, &usage->costs);
        write_stretch(summary->writer, usage->function, usage->thread, &usage->stretch);
        usage->changed = false;
    }
    vec_free(&changed);

    write_changed_rankings(summary);
    write_pending_frames(summary->writer);
    write_meta_number(summary->writer, "unmatched_returns", summary->unmatched_returns);
}

void summary_save(const struct summary *summary, struct buffer *out)
{
    buffer_append(out, &summary->frame_ids, sizeof summary->frame_ids);
    buffer_varint(out, summary->unmatched_returns);
    vec_each (known, &summary->functions)
        buffer_append(out, known->ranking,
                      offsetof(struct ranking, calls) +
                          known->ranking->count * sizeof(struct call));
    buffer_varint(out, summary->usages.count);
    map_each (entry, &summary->usages)
        buffer_append(out, entry->value, sizeof(struct usage));
}

void summary_restore(struct summary *summary, struct bytes *in)
{
    bytes_copy(in, &summary->frame_ids, sizeof summary->frame_ids);
    summary->unmatched_returns = bytes_varint(in);
    vec_each (known, &summary->functions) {
        known->ranking = arena_alloc(&summary->arena, sizeof *known->ranking);
        bytes_copy(in, known->ranking, offsetof(struct ranking, calls));
        bytes_copy(in, known->ranking->calls,
                   MIN_OF(known->ranking->count, SLOWEST_CALLS_KEPT) * sizeof(struct call));
        publish_rank(known);
    }
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--) {
        struct usage usage;
        bytes_copy(in, &usage, sizeof usage);
        *summary_usage(summary, usage.thread, usage.function) = usage;
    }
}
