#include "query/engine/cursor.h"
#include "query/questions/listing.h"
#include "store/notes.h"

struct lister {
    struct listing listing;
    struct turns turns;
    struct buffer message;
    uint64_t left; /* instructions to list */
};

static bool give_events(struct lister *lister, const struct turn *turn, struct error *error)
{
    size_t count;
    const struct event *events = cursor_events(&turn->cursor, &count);
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[lister->turns.reverse ? count - 1 - i : i];
        const char *message;
        if (!span_has_event(turn->span, event))
            continue;
        if (!event_message(lister->turns.store, turn->span->thread, event, &lister->message,
                           &message, error))
            return false;
        listing_event(&lister->listing, turn->span->thread, event, message);
    }
    return true;
}

static bool give_notes(struct lister *lister, const struct turn *turn, struct error *error)
{
    struct span here = span_of(turn->span->thread, turn->cursor.index,
                               MIN_OF(turn->cursor.index + 1, turn->span->end));
    struct notes notes;
    if (!store_notes(lister->turns.store, &here, &notes, error))
        return false;
    for (size_t i = 0; i < notes.count; i++)
        listing_note(&lister->listing, here.thread, here.first,
                     notes.data[lister->turns.reverse ? notes.count - 1 - i : i].text);
    return true;
}

static bool give_instruction(struct lister *lister, struct turn *turn, struct error *error)
{
    if (!turn_has_instruction(turn))
        return true;
    lister->left--;
    const struct traced_instruction *instruction = cursor_instruction(&turn->cursor, error);
    return instruction &&
           listing_instruction(&lister->listing, turn->span->thread, instruction, error);
}

static bool give_place(struct lister *lister, struct turn *turn, struct error *error)
{
    if (lister->turns.reverse)
        return give_instruction(lister, turn, error) && give_notes(lister, turn, error) &&
               give_events(lister, turn, error);
    return give_events(lister, turn, error) && give_notes(lister, turn, error) &&
           give_instruction(lister, turn, error);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    uint64_t count = option_number(inquiry, "count", UNKNOWN);
    struct lister lister = {listing_start(inquiry), listing_turns(inquiry, count), .left = count};
    struct turn *turn = NULL;
    int goes_on = 0;
    while (goes_on >= 0 && lister.left && !inquiry->stopped) {
        if (!goes_on && !turns_next(&lister.turns, &turn, error))
            goes_on = -1;
        else if (!turn)
            break;
        else
            goes_on =
                give_place(&lister, turn, error) ? turns_step(&lister.turns, turn, error) : -1;
    }
    if (goes_on >= 0 && turn)
        notice_unlisted_threads(inquiry, &lister.turns, turn);
    listing_release(&lister.listing);
    turns_release(&lister.turns);
    vec_free(&lister.message);
    return goes_on >= 0;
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
            {"interleave", OPTION_FLAG, NULL, "list all threads together, in order of time", 0},
            {0},
        },
    .run = run,
};
