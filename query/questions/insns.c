#include "query/engine/cursor.h"
#include "query/questions/listing.h"
#include "store/notes.h"

struct lister {
    struct listing listing;
    struct cursor cursor;
    struct buffer message;
    const struct span *span;
    bool reverse;
    uint64_t left;      /* instructions to list */
    struct notes notes; /* that are still to come */
};

static bool give_events(struct lister *lister, struct error *error)
{
    size_t count;
    const struct event *events = cursor_events(&lister->cursor, &count);
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[lister->reverse ? count - 1 - i : i];
        const char *message;
        if (!span_has_event(lister->span, event))
            continue;
        if (!event_message(lister->cursor.scan.store, lister->span->thread, event, &lister->message,
                           &message, error))
            return false;
        listing_event(&lister->listing, lister->span->thread, event, message);
    }
    return true;
}

static bool give_notes(struct lister *lister)
{
    for (struct notes *notes = &lister->notes; notes->count; notes->count--) {
        const struct note *note = &notes->data[lister->reverse ? notes->count - 1 : 0];
        if (note->index != lister->cursor.index)
            break;
        listing_note(&lister->listing, lister->cursor.thread, note->index, note->text);
        notes->data += !lister->reverse;
    }
    return true;
}

static bool give_instruction(struct lister *lister, struct error *error)
{
    if (lister->cursor.index == lister->span->end)
        return true;
    lister->left--;
    const struct traced_instruction *instruction = cursor_instruction(&lister->cursor, error);
    return instruction &&
           listing_instruction(&lister->listing, lister->span->thread, instruction, error);
}

/* The span's end is visited too, for the events that can be there. */
static bool list_span(struct lister *lister, struct error *error)
{
    const struct span *span = lister->span;
    bool reverse = lister->reverse;
    bool ok = store_notes(lister->cursor.scan.store, span, &lister->notes, error);
    lister->cursor.expected_steps = MIN_OF(lister->left, span->end - span->first);
    for (uint64_t step = 0;
         ok && lister->left && step <= span->end - span->first && !lister->listing.inquiry->stopped;
         step++) {
        ok = cursor_seek(&lister->cursor, span->thread,
                         reverse ? span->end - step : span->first + step, reverse, error);
        if (reverse)
            ok = ok && give_instruction(lister, error) && give_notes(lister) &&
                 give_events(lister, error);
        else
            ok = ok && give_events(lister, error) && give_notes(lister) &&
                 give_instruction(lister, error);
    }
    return ok;
}

static uint64_t end_time(const struct span *span)
{
    return span->thread->last_tsc == UNKNOWN ? 0 : MIN_OF(span->thread->last_tsc, span->to_tsc);
}

static int compare_ends(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return end_time(a) != end_time(b) ? ORDER_OF(end_time(b), end_time(a))
                                      : ORDER_OF(b->thread->id, a->thread->id);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct range *range = &inquiry->range;
    struct lister lister = {listing_start(inquiry), .cursor.scan.store = inquiry->store,
                            .reverse = option_given(inquiry, "reverse"),
                            .left = option_number(inquiry, "count", UNKNOWN)};
    if (lister.reverse) /* the far end is in the thread that ran last */
        vec_sort(range, compare_ends);
    bool ok = true;
    size_t listed = 0;
    for (; ok && lister.left && listed < range->count; listed++) {
        lister.span = &range->data[listed];
        ok = list_span(&lister, error);
    }
    if (ok && !inquiry->stopped && listed && listed < range->count)
        answer_notice(inquiry, "%s was reached in thread %s, before %zu more; choose with %s",
                      OPTION_NAME(inquiry, "count"), lister.span->thread->label,
                      range->count - listed, OPTION_NAME(inquiry, "thread"));
    listing_release(&lister.listing);
    cursor_release(&lister.cursor);
    vec_free(&lister.message);
    return ok;
}

const struct question insns_question = {
    .name = "insns",
    .table = "listing",
    .summary = "list the executed instructions",
    .description = "List the instructions of a range, one thread after another, with disassembly "
                   "and source lines. Events, gaps and notes appear in between.",
    .examples = "tracedb insns app.tracedb --from 16.848655151s --count 100\n"
                "tracedb insns app.tracedb --reverse --count 20",
    .traits = TAKES_RANGE,
    .shapes = listing_shapes,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N instructions", 'n'},
            {"reverse", OPTION_FLAG, NULL, "start at the end of the range and go backward", 'r'},
            {0},
        },
    .run = run,
};
