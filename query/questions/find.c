#include "query/engine/find.h"
#include "query/engine/inlining.h"
#include "query/questions/listing.h"

struct timed_gap {
    const struct error_row *row;
    uint64_t moment;
};

struct search {
    struct store *store;
    struct listing listing;
    bool reverse;
    struct gap_list gap_rows;
    vec(struct timed_gap) gaps; /* in the order of hits */
    size_t gaps_given;
};

static int compare_gaps(const void *left, const void *right)
{
    const struct timed_gap *a = left, *b = right;
    return a->moment != b->moment ? ORDER_OF(a->moment, b->moment) : ORDER_OF(a->row, b->row);
}

static bool load_gaps(struct search *search, const struct range *range, struct error *error)
{
    vec_each (span, range)
        if (!span_gaps(search->store, span, &search->gap_rows, error))
            return false;
    vec_each (row, &search->gap_rows.rows) {
        uint64_t moment = store_order_time(search->store, row->event.tsc);
        if (search->gaps.count && row[-1].thread == row->thread)
            moment = MAX_OF(moment, vec_last(&search->gaps)->moment);
        vec_push(&search->gaps, (struct timed_gap){row, moment});
    }
    vec_sort(&search->gaps, compare_gaps);
    return true;
}

static bool is_before(const struct search *search, const struct timed_gap *gap,
                      const struct hit *hit)
{
    uint64_t moment = store_order_time(search->store, hit->execution.tsc);
    if (gap->row->thread == hit->thread->id)
        return gap->row->event.index <= hit->index;
    return gap->moment != moment ? gap->moment < moment : gap->row->thread < hit->thread->id;
}

/* Those that the search has passed on its way to `hit`; all, if that is NULL. */
static void give_gaps(struct search *search, const struct hit *hit)
{
    for (size_t count = search->gaps.count; search->gaps_given < count; search->gaps_given++) {
        size_t place = search->reverse ? count - 1 - search->gaps_given : search->gaps_given;
        const struct timed_gap *gap = &search->gaps.data[place];
        if (hit && is_before(search, gap, hit) == search->reverse)
            return;
        listing_event(&search->listing, store_thread(search->store, gap->row->thread),
                      &gap->row->event, gap->row->message);
    }
}

static bool give_hits(struct search *search, struct finder *finder, struct error *error)
{
    struct inquiry *inquiry = search->listing.inquiry;
    struct traced_instruction instruction = {0};
    uint64_t count = option_number(inquiry, "count", UNKNOWN);
    for (uint64_t found = 0; found < count && !inquiry->stopped; found++) {
        const struct hit *hit;
        if (!find_next(finder, &hit, error))
            return false;
        give_gaps(search, hit);
        if (!hit) {
            if (!found)
                answer_notice(inquiry, "%s was not found in the range%s",
                              option_text(inquiry, "target"),
                              search->gaps.count ? ", but may have run in a gap" : "");
            break;
        }
        if (!instruction_describe(search->store, &hit->execution, hit->index, &instruction,
                                  error) ||
            !listing_instruction(&search->listing, hit->thread, &instruction, error))
            return false;
    }
    return true;
}

static bool search_for(struct inquiry *inquiry, const struct target *target, struct error *error)
{
    struct search search = {inquiry->store, listing_start(inquiry),
                            .reverse = option_given(inquiry, "reverse")};
    struct finder finder;
    bool ok = find_open(&finder, search.store, target, &inquiry->range, search.reverse, error) &&
              load_gaps(&search, &inquiry->range, error) && give_hits(&search, &finder, error);
    find_close(&finder);
    listing_release(&search.listing);
    gap_list_free(&search.gap_rows);
    vec_free(&search.gaps);
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct target target = {0};
    const char *text = option_text(inquiry, "target");
    bool ok = (target_is_function(text)
                   ? inquiry_find_functions(inquiry, text, &target.functions, error) ||
                         target_explain_failure(text, error)
                   : target_parse(inquiry->store, text, &target, error)) &&
              search_for(inquiry, &target, error);
    target_release(&target);
    return ok;
}

const struct question find_question = {
    .name = "find",
    .table = "occurrences",
    .summary = "find where an address, function or source line ran",
    .description =
        "List, in order of time, each execution of the instruction at ADDRESS (0x...), each entry "
        "of FUNCTION, or each executed instruction of a source line. FILE may be the end of a "
        "path. Gaps that the search passes appear in between.",
    .examples = "tracedb find app.tracedb 0x401136\n"
                "tracedb find app.tracedb parser.c:120 --reverse --to 4711:250000 --count 1",
    .traits = TAKES_RANGE,
    .shapes = listing_shapes,
    .options =
        (const struct option_spec[]){
            {"target", OPTION_TEXT, "ADDRESS|FUNCTION|FILE:LINE", "what to look for", OPERAND},
            {"count", OPTION_COUNT, "N", "stop after N matches", 'n'},
            {"reverse", OPTION_FLAG, NULL, "search backward from the end of the range", 'r'},
            INLINE_OPTION("also find the entries of FUNCTION where it was inlined"),
            {0},
        },
    .run = run,
};
