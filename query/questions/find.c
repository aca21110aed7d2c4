#include "query/engine/hits.h"
#include "query/engine/inlining.h"
#include "query/questions/listing.h"
#include "query/questions/row_sums.h"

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

static bool give_hits(struct search *search, struct hits *hits, struct error *error)
{
    struct inquiry *inquiry = search->listing.inquiry;
    struct traced_instruction instruction = {0};
    uint64_t count = option_number(inquiry, "count", UNKNOWN);
    for (uint64_t found = 0; found < count && !inquiry->stopped; found++) {
        const struct hit *hit;
        if (!hits_next(hits, &hit, error))
            return false;
        give_gaps(search, hit);
        if (!hit) {
            if (!found)
                answer_notice(inquiry, "%s was%s found in the range%s",
                              hits->sources.count > 1 ? "none of them"
                                                      : option_text(inquiry, "target"),
                              hits->sources.count > 1 ? "" : " not",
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

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct search search = {inquiry->store, .reverse = option_given(inquiry, "reverse")};
    struct hits hits = {inquiry->store, &inquiry->range, .reverse = search.reverse};
    bool ok = hits_add(&hits, inquiry, option_text(inquiry, "target"), error);
    for (const char *const *more = option_list(inquiry, "or"); ok && more && *more; more++)
        ok = hits_add(&hits, inquiry, *more, error);
    if (ok)
        search.listing = listing_start(inquiry);
    ok = ok && load_gaps(&search, &inquiry->range, error) && give_hits(&search, &hits, error);
    hits_close(&hits);
    listing_release(&search.listing);
    gap_list_free(&search.gap_rows);
    vec_free(&search.gaps);
    return ok;
}

MERGING_BY_ROW_SUMS((struct sum_rule){" event function module file =line ", "count",
                                      .order = "count"});

const struct question find_question = {
    .name = "find",
    .table = "occurrences",
    .summary = "find where an address, function or source line ran",
    .description =
        "List, in order of time, where TARGET ran. It is an address (0x401136 or parse+0x10); a "
        "function, for its entries; FILE:LINE, for each instruction of that line, where FILE may "
        "be the end of a path; or ptwrite=VALUE. Gaps that the search passes appear in between.",
    .examples = "tracedb find app.tracedb 0x401136\n"
                "tracedb find app.tracedb parser.c:120 --reverse --to 4711:250000 --count 1",
    .traits = TAKES_RANGE,
    .shapes = listing_shapes,
    .options =
        (const struct option_spec[]){
            {"target", OPTION_TEXT, "TARGET", "what to look for", OPERAND},
            {"or", OPTION_LIST, "TARGET", "look for this too; may be repeated", 0},
            {"count", OPTION_COUNT, "N", "stop after N matches", 'n'},
            {"reverse", OPTION_FLAG, NULL, "search backward from the end of the range", 'r'},
            INLINE_OPTION("also find the entries of FUNCTION where it was inlined"),
            {0},
        },
    .run = run,
    .merging = &merging,
};
