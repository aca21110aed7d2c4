#include "query/engine/find.h"
#include "cli/listing.h"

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
    size_t gaps_printed;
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
static void print_gaps(struct search *search, const struct hit *hit)
{
    for (size_t count = search->gaps.count; search->gaps_printed < count; search->gaps_printed++) {
        size_t place = search->reverse ? count - 1 - search->gaps_printed : search->gaps_printed;
        const struct timed_gap *gap = &search->gaps.data[place];
        if (hit && is_before(search, gap, hit) == search->reverse)
            return;
        listing_event(&search->listing, store_thread(search->store, gap->row->thread),
                      &gap->row->event, gap->row->message);
    }
}

static bool print_hits(struct search *search, struct finder *finder, struct error *error)
{
    struct invocation *invocation = search->listing.invocation;
    struct traced_instruction instruction = {0};
    uint64_t count = option_number(invocation, "count", UNKNOWN);
    for (uint64_t found = 0; found < count && !output_failed(invocation->output); found++) {
        const struct hit *hit;
        if (!find_next(finder, &hit, error))
            return false;
        print_gaps(search, hit);
        if (!hit) {
            if (!found)
                output_notice(invocation->output, "%s was not found in the range%s",
                              invocation->operands[1],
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

static bool search_for(struct invocation *invocation, const struct target *target,
                       struct error *error)
{
    struct search search = {invocation->store, listing_start(invocation),
                            .reverse = option_given(invocation, "reverse")};
    struct finder finder;
    bool ok = find_open(&finder, search.store, target, &invocation->range, search.reverse, error) &&
              load_gaps(&search, &invocation->range, error) && print_hits(&search, &finder, error);
    find_close(&finder);
    listing_release(&search.listing);
    gap_list_free(&search.gap_rows);
    vec_free(&search.gaps);
    return ok;
}

static bool run(struct invocation *invocation, struct error *error)
{
    struct target target = {0};
    bool ok = target_parse(invocation->store, invocation->operands[1], &target, error) &&
              search_for(invocation, &target, error);
    target_release(&target);
    return ok;
}

const struct command find_command = {
    .name = "find",
    .operands = "STORE ADDRESS|FUNCTION|FILE:LINE",
    .summary = "find where an address, function or source line ran",
    .description =
        "List, in order of time, each execution of the instruction at ADDRESS (0x...), each entry "
        "of FUNCTION, or each executed instruction of a source line. FILE may be the end of a "
        "path. Gaps that the search passes appear in between.",
    .examples = "tracedb find app.tracedb 0x401136\n"
                "tracedb find app.tracedb parser.c:120 --reverse --to 4711:250000 --count 1",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N matches", 'n'},
            {"reverse", OPTION_FLAG, NULL, "search backward from the end of the range", 'r'},
            {0},
        },
    .run = run,
};
