#include "query/analysis/opening_stacks.h"

static const struct opening_frame *add_frame(struct opening_stacks *stacks,
                                             const struct opening_frame *parent,
                                             const struct frame_row *row)
{
    struct opening_frame *frame = arena_alloc(&stacks->memory, sizeof *frame);
    *frame = (struct opening_frame){parent, frame, row->call};
    frame->call.depth = parent ? parent->call.depth + 1 : 0;
    if (parent && frame->call.depth >= stacks->levels)
        frame->deepest_kept = parent->deepest_kept;
    map_put(&stacks->frames, row->frame.row, frame);
    return frame;
}

bool opening_stack(struct opening_stacks *stacks, const struct chunk_row *chunk,
                   const struct opening_frame **top, struct error *error)
{
    vec(struct frame_row) unknown = {0};
    const struct opening_frame *frame = NULL;
    struct stack_reader reader = {0};
    bool ok = true;
    for (uint64_t id = chunk->frame; ok && id && !(frame = map_get(&stacks->frames, id));) {
        struct frame_row row = {0};
        ok = store_stack_frame(stacks->store, &reader, id, &row, error);
        bool may_be_stub = ok && reader.count == 1 && row.parent;
        int stub = may_be_stub ? frame_is_stub(stacks->store, &row.frame, error) : 0;
        ok = ok && stub >= 0;
        if (!stub)
            vec_push(&unknown, row);
        id = row.parent;
    }
    while (ok && unknown.count)
        frame = add_frame(stacks, frame, &unknown.data[--unknown.count]);
    vec_free(&unknown);
    *top = frame ? frame->deepest_kept : NULL;
    return ok;
}

void opening_stacks_release(struct opening_stacks *stacks)
{
    map_free(&stacks->frames);
    arena_free(&stacks->memory);
}
