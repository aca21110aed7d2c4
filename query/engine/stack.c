#include "query/engine/stack.h"

#include "query/engine/chunks.h"

/* An interrupted place costs a replay, so only those of the innermost interrupts are found. */
enum { MAX_INTERRUPTS_LOCATED = 8 };

static const struct source_location no_location;

struct stack_walk {
    struct store *store;
    const struct thread_row *thread;
    struct shown_stack *shown;
    unsigned interrupts;
    bool has_exceptions; /* Intel PT does not number them */
};

/* The line of the call in `function` that returns to `address`. */
static bool locate_call(struct stack_walk *walk, uint32_t function, uint64_t address,
                        const struct source_location **location, struct error *error)
{
    uint64_t key = address ^ map_hash((uint64_t)walk->thread->id << 32 | function);
    if ((*location = map_get(&walk->shown->call_sites, key)))
        return true;
    struct placed_block at;
    if (!call_site(walk->store, walk->thread, function, address, &at, error))
        return false;
    if (at.block) {
        const struct block_detail *detail =
            store_block_lines(walk->store, at.module, at.block, error);
        if (!detail)
            return false;
        *location = detail->locations ? detail->locations[at.block->count - 1] : NULL;
    }
    map_put(&walk->shown->call_sites, key, (void *)(*location ? *location : &no_location));
    return true;
}

/* The line that `function` ran last before an interrupt. */
static bool locate_interrupt(struct stack_walk *walk, uint32_t function, uint64_t entry_index,
                             const struct source_location **location, struct error *error)
{
    struct span whole = span_of(walk->thread, 0, UNKNOWN);
    if (!span_has(&whole, entry_index - 1) || walk->interrupts++ >= MAX_INTERRUPTS_LOCATED)
        return true;
    struct cursor cursor = {.scan.store = walk->store};
    const struct traced_instruction *last = NULL;
    if (cursor_seek(&cursor, walk->thread, entry_index - 1, true, error))
        last = cursor_instruction(&cursor, error);
    if (last && last->execution.at.block->function == function)
        *location = last->location;
    cursor_release(&cursor);
    return last;
}

/* Looks for the last exception before a frame was pushed. */
struct exception_search {
    const struct frame *frame;
    struct event last;
    struct exception_name *name;
};

static void note_exception(void *context, const struct event *event)
{
    if (event->kind == EVENT_INTERRUPT)
        ((struct exception_search *)context)->last = *event;
}

static void match_frame(void *context, const struct frame *frame)
{
    struct exception_search *search = context;
    if (frame->shape.kind == FRAME_INTERRUPT && frame->entry_index == search->frame->entry_index &&
        frame->entry_index == search->last.index)
        *search->name = exception_name(&search->last);
}

static bool name_exception(struct stack_walk *walk, const struct frame *frame,
                           struct exception_name *name, struct error *error)
{
    struct span whole = span_of(walk->thread, 0, UNKNOWN);
    if (frame->shape.kind != FRAME_INTERRUPT || !frame->entered || !walk->has_exceptions ||
        !span_has(&whole, frame->entry_index) || walk->interrupts >= MAX_INTERRUPTS_LOCATED)
        return true;
    struct exception_search search = {frame, .name = name};
    struct replay_observer observer = {&search, .event = note_exception, .enter = match_frame,
                                       .only_function = frame->function};
    struct chunk_row chunk;
    struct replay *replay = replay_create(walk->store);
    bool ok = chunk_by_index(walk->store, walk->thread, frame->entry_index, &chunk, error) &&
              replay_load(replay, &chunk, error) &&
              replay_run(replay, frame->entry_index, &observer, error);
    replay_destroy(replay);
    return ok;
}

static bool add_frame(struct stack_walk *walk, const struct frame *frame,
                      const struct source_location *location, struct error *error)
{
    struct function_name function;
    if (!function_name(walk->store, frame->function, &function, error))
        return false;
    for (; location && location->inlined; location = location->caller)
        vec_push(&walk->shown->frames, (struct shown_frame){"inline",
                                                            {location->inlined, function.module},
                                                            0,
                                                            UNKNOWN,
                                                            UNKNOWN,
                                                            location->file,
                                                            location_line(location),
                                                            {""}});
    vec_push(&walk->shown->frames,
             (struct shown_frame){frame_kind_name(frame->shape.kind),
                                  function,
                                  frame->function,
                                  frame->return_address,
                                  frame->entered ? frame->entry_index : UNKNOWN,
                                  location_file(location),
                                  location_line(location),
                                  {""}});
    return name_exception(walk, frame, &vec_last(&walk->shown->frames)->exception, error);
}

bool stack_show_frames(struct store *store, const struct thread_row *thread,
                       struct call_stack stack, uint32_t function,
                       const struct source_location *location, struct shown_stack *shown,
                       struct error *error)
{
    const char *protocol = store_meta_text(store, "protocol");
    struct stack_walk walk = {store, thread, shown, 0, protocol && !strcmp(protocol, "coresight")};
    shown->frames.count = 0;
    for (size_t i = stack.depth; i--;) {
        const struct frame *frame = &stack.frames[i], *inner = frame + 1;
        const struct source_location *line = NULL;
        bool ok = true;
        if (i + 1 == stack.depth)
            line = function == frame->function ? location : NULL;
        else if (inner->return_address != UNKNOWN)
            ok = locate_call(&walk, frame->function, inner->return_address, &line, error);
        else if (inner->shape.kind == FRAME_INTERRUPT && inner->entered)
            ok = locate_interrupt(&walk, frame->function, inner->entry_index, &line, error);
        if (!ok || !add_frame(&walk, frame, line, error))
            return false;
    }
    return true;
}

bool stack_show(struct cursor *cursor, struct shown_stack *stack, struct error *error)
{
    const struct execution *execution = cursor_execution(cursor);
    const struct block *block = execution->at.block;
    const struct block_detail *lines =
        store_block_lines(cursor->scan.store, execution->at.module, block, error);
    return lines &&
           stack_show_frames(
               cursor->scan.store, cursor->thread, cursor_stack(cursor), block->function,
               lines->locations ? lines->locations[cursor->index - execution->index] : NULL, stack,
               error);
}

void shown_stack_release(struct shown_stack *stack)
{
    vec_free(&stack->frames);
    map_free(&stack->call_sites);
}
