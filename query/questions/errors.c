#include "query/engine/question.h"
#include "query/questions/row_sums.h"

static const struct column columns[] = {
    POSITION_COLUMNS,
    {"tsc", COLUMN_INTEGER, IN_DATA},
    {"ns", COLUMN_INTEGER, IF_KNOWN},
    {"kind", COLUMN_TEXT, IN_ALL},
    {"ip", COLUMN_INTEGER, IN_ALL},
    {"count", COLUMN_INTEGER, IN_ALL},
    {"message", COLUMN_TEXT, IN_ALL},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static bool run(struct inquiry *inquiry, struct error *error)
{
    answer_begin(inquiry, shapes);
    bool ok = true;
    vec_each (span, &inquiry->range) {
        struct gap_list gaps = {0};
        ok = ok && (inquiry->stopped || span_gaps(inquiry->store, span, &gaps, error));
        vec_each (gap, &gaps.rows) {
            const struct event *event = &gap->event;
            ANSWER_ROW(inquiry, POSITION_CELLS(span->thread, event->index), cell_number(event->tsc),
                       cell_time(store_ns(inquiry->store, event->tsc)),
                       cell_text(event_name(event->kind)), cell_address(event->ip),
                       cell_number(gap->count), cell_text(gap->message));
        }
        gap_list_free(&gaps);
    }
    return ok;
}

MERGING_BY_ROW_SUMS((struct sum_rule){" kind count ", .order = "count"});

const struct question errors_question = {
    .name = "errors",
    .table = "gap_list",
    .summary = "list the gaps in the trace, with their causes",
    .description = "List the places where instructions may be missing, thread by thread. A gap "
                   "lies before the instruction at its position. Errors with no instruction "
                   "between them share a row, with a count.",
    .examples = "tracedb errors app.tracedb --thread 4711",
    .traits = TAKES_RANGE,
    .shapes = shapes,
    .run = run,
    .merging = &merging,
};
