#include "indexer/derive/rebuild.h"

#include <inttypes.h>

#include "indexer/decode/walker_state.h"
#include "indexer/derive/stored_code.h"
#include "indexer/pipeline/advice.h"
#include "indexer/pipeline/code_pages.h"
#include "indexer/pipeline/stitcher.h"

struct rebuild {
    struct derivation *derivation;
    struct stored_code code;
    struct replay *replay;
    struct trace_buffer buffer;
    struct walker *walker;
    struct stitcher stitcher;
    bool failed;
    const struct region *region; /* the source's that the walker's graph is in */

    const struct thread_row *thread;
    bool opens; /* the thread's next arrival is its first, on the stack of a slice */
    bool taken; /* the last execution's branch */
    const struct placed_block *reached; /* where the walker waits to execute, or NULL */
    size_t depth_at_cut;
    /* What tells an exec from other ways to a new stack. */
    enum effect effect;
    bool untraced, new_stack;
    uint32_t epoch;
};

static void give_up(struct rebuild *rebuild)
{
    rebuild->failed = true;
    replay_pause(rebuild->replay);
}

static void follow_cpu(struct rebuild *rebuild)
{
    int32_t cpu = (int32_t)replay_cpu(rebuild->replay);
    if (cpu == rebuild->buffer.cpu)
        return;
    walker_end(rebuild->walker);
    rebuild->buffer.cpu = cpu;
}

/* The chunk says where the code is, so the walker needs no address spaces. */
static struct node *find_node(struct rebuild *rebuild, const struct placed_block *at, uint64_t ip)
{
    struct graph *graph = &rebuild->walker->graph;
    if (at->region != rebuild->region || !graph->last_area) {
        const struct module *module = stored_module(&rebuild->code, at->module);
        if (!module)
            return NULL;
        struct region region = *(rebuild->region = at->region);
        region.module = module->id;
        graph_enter(graph, &region);
    }
    struct node *node = graph_find_uncached(graph, ip, at->block->isa);
    if (!node)
        error_set(rebuild->derivation->error, ERROR_FAILED,
                  "the binary of module %" PRIu32 " has no instruction at %#" PRIx64, at->module,
                  ip);
    return node;
}

/* Gives the stitcher the frames that a slice starts with. */
static bool open_stack(struct rebuild *rebuild, const struct node *node)
{
    struct call_stack stack = replay_stack(rebuild->replay);
    struct frame *frames = alloc_zeroed(stack.depth, sizeof *frames);
    size_t depth = 0;
    for (; depth < stack.depth; depth++) {
        struct function *function =
            depth + 1 == stack.depth ? node->counter->function
                                     : stored_caller(&rebuild->code, rebuild->thread,
                                                     &stack.frames[depth], node_block(node)->isa);
        if (!function)
            break;
        frames[depth] = stack.frames[depth];
        frames[depth].function = summary_function_id(&rebuild->stitcher.summary, function);
    }
    stitcher_open_stack(&rebuild->stitcher, frames, depth);
    free(frames);
    rebuild->opens = false;
    return depth == stack.depth;
}

static void see_reach(void *context, const struct placed_block *at)
{
    struct rebuild *rebuild = context;
    if (rebuild->failed)
        return;
    follow_cpu(rebuild);
    struct node *node = find_node(rebuild, at, at->ip);
    if (!node || (rebuild->opens && !open_stack(rebuild, node))) {
        give_up(rebuild);
        return;
    }
    if (rebuild->new_stack && ((rebuild->effect == EFFECT_TRAP && rebuild->untraced) ||
                               (rebuild->effect == EFFECT_TRAP_RETURN && node_is_entry(node))))
        rebuild->epoch++;
    /* Any branch can be skipped by a Thumb IT instruction, which only the source's stack shows. */
    struct departure *departure = &rebuild->walker->departure;
    if (departure->next_ip == at->ip && departure->effect != EFFECT_TRAP &&
        replay_stack(rebuild->replay).depth == rebuild->depth_at_cut)
        departure->effect = EFFECT_NONE;
    rebuild->walker->graph.view.epoch = rebuild->epoch;
    walker_follow(rebuild->walker, node, rebuild->taken);
    rebuild->reached = at;
    rebuild->taken = rebuild->untraced = rebuild->new_stack = false;
    rebuild->effect = EFFECT_NONE;
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    (void)index;
    struct rebuild *rebuild = context;
    struct walker *walker = rebuild->walker;
    if (rebuild->reached != at || !walker->node)
        see_reach(rebuild, at);
    if (rebuild->failed)
        return;
    /* New function bounds can split the block, or make it longer. */
    unsigned left = count;
    while (left > walker->node->count) {
        left -= walker->node->count;
        walker_execute(walker, walker->node->count);
        struct node *next = find_node(rebuild, at, walker_ip(walker));
        if (!next) {
            give_up(rebuild);
            return;
        }
        walker_follow(walker, next, false);
    }
    walker_execute(walker, left);
    struct replay_exit exit = replay_exit(rebuild->replay);
    if (exit.cut || !walker_at_branch(walker)) {
        walker_stop(walker);
        rebuild->depth_at_cut = replay_stack(rebuild->replay).depth;
    }
    rebuild->taken = exit.taken && !exit.cut;
    rebuild->reached = NULL;
    rebuild->effect = count == at->block->count ? at->block->effect : EFFECT_NONE;
}

static void see_event(void *context, const struct event *event)
{
    struct rebuild *rebuild = context;
    struct walker *walker = rebuild->walker;
    if (event->kind == EVENT_UNMATCHED_RETURN) /* the stitcher decides afresh */
        return;
    follow_cpu(rebuild);
    rebuild->untraced |= event->kind == EVENT_DISABLED;
    if (event->kind == EVENT_MISSING_CODE) {
        walker_stop(walker);
        walker->departure.maybe_not_taken &= event->ip == walker->departure.next_ip;
        path_leave_if_returned(walker);
    }
    if (event_is_gap(event->kind)) {
        rebuild->effect = EFFECT_NONE;
        walker->last_gap = 0; /* the source has merged what is to be merged */
        walker_gap(walker, event->kind, event->ip, event->value, "replaced by the source's row");
    } else if (event->kind == EVENT_INTERRUPT) {
        walker_interrupt(walker, event->ip, exception_code(event->numbering, event->value));
    } else {
        walker_event(walker, event->kind, event->ip, event->value);
    }
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)index;
    walker_set_time(((struct rebuild *)context)->walker, tsc);
}

static void see_resume(void *context)
{
    struct rebuild *rebuild = context;
    struct call_stack stack = replay_stack(rebuild->replay);
    const struct frame *top = stack.depth ? &stack.frames[stack.depth - 1] : NULL;
    rebuild->new_stack = top && top->entered && top->entry_index == replay_index(rebuild->replay);
}

static bool rebuild_chunk(struct rebuild *rebuild, const struct chunk_row *chunk)
{
    struct error *error = rebuild->derivation->error;
    struct replay_observer observer = {
        rebuild,          .execute = see_execute, .event = see_event, .resume = see_resume,
        .time = see_time, .reach = see_reach};
    if (!replay_load(rebuild->replay, chunk, error))
        return false;
    struct decoded_piece decoded;
    walker_begin(rebuild->walker, &rebuild->buffer, &decoded);
    walker_set_time(rebuild->walker, chunk->first_tsc);
    rebuild->region = NULL;
    rebuild->reached = NULL;
    bool ok = replay_run(rebuild->replay, UNKNOWN, &observer, error) && !rebuild->failed;
    section_open(rebuild->walker); /* for a time that comes after everything else */
    walker_end(rebuild->walker);
    for (size_t i = 0; ok && i < decoded.sections.count; i++)
        stitch_section(&rebuild->stitcher, &rebuild->buffer, &decoded, &decoded.sections.data[i]);
    decoded_piece_release(&decoded);
    return ok && derivation_advance(rebuild->derivation, chunk->instructions);
}

static bool rebuild_thread(struct rebuild *rebuild, const struct thread_row *thread)
{
    struct store *source = rebuild->derivation->source;
    struct error *error = rebuild->derivation->error;
    rebuild->thread = thread;
    rebuild->buffer.owner = (struct thread_ref){1, (int32_t)thread->id};
    stitcher_add_thread(&rebuild->stitcher, rebuild->buffer.owner, thread);
    rebuild->opens = store_meta_number(source, "is_slice") == 1;
    rebuild->effect = EFFECT_NONE;
    struct chunk_row chunk;
    int found;
    for (uint64_t ordinal = 0;
         (found = store_chunk(source, thread->id, ordinal, &chunk, error)) > 0; ordinal++)
        if (!rebuild_chunk(rebuild, &chunk))
            return false;
    return !found;
}

static bool write_rows(struct rebuild *rebuild)
{
    struct derivation *derivation = rebuild->derivation;
    stitcher_end_threads(&rebuild->stitcher);
    bool with_code =
        !derivation->options->no_code && store_meta_number(derivation->source, "has_code") != 0;
    write_code_pages(derivation->writer, rebuild->code.blocks, rebuild->code.modules, with_code, 1);
    struct row_copy copy = derivation_copy(derivation);
    return stored_code_write(&rebuild->code) && copy_threads_gaps_and_notes(&copy);
}

bool write_rebuilt(struct derivation *derivation)
{
    struct rebuild rebuild = {.derivation = derivation, .buffer.cpu = -1};
    bool ok = stored_code_open(&rebuild.code, derivation);
    struct recording recording = {.buffers = {&rebuild.buffer, 1, 1},
                                  .clock = derivation->source->clock,
                                  .modules = rebuild.code.modules,
                                  .spaces = spaces_create()};
    spaces_seal(recording.spaces);
    rebuild.replay = replay_create(derivation->source);
    rebuild.walker = walker_create(&recording, rebuild.code.blocks);
    rebuild.stitcher = (struct stitcher){.recording = &recording,
                                         .writer = derivation->writer,
                                         .summary.writer = derivation->writer};
    vec_each (thread, &derivation->source->threads)
        ok = ok && rebuild_thread(&rebuild, thread);
    ok = ok && write_rows(&rebuild);
    if (ok)
        advise_on_store(derivation->options, rebuild.code.modules, &derivation->writer->database,
                        derivation->observer);
    stitcher_release(&rebuild.stitcher);
    walker_destroy(rebuild.walker);
    replay_destroy(rebuild.replay);
    spaces_destroy(recording.spaces);
    stored_code_release(&rebuild.code);
    return ok;
}
