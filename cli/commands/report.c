#include "query/report/report.h"
#include "cli/destination.h"

static bool run(struct inquiry *inquiry, struct error *error)
{
    if (!answer_gaps(inquiry, &inquiry->range, error))
        return false;
    struct destination destination;
    bool ok = destination_open(&destination, inquiry, error) &&
              report_write(inquiry->store, &inquiry->range, option_range(inquiry),
                           &destination.sink, error);
    return destination_close(&destination, ok, error);
}

const struct question report_command = {
    .name = "report",
    .summary = "write one offline HTML page about the trace",
    .description =
        "Write a page to attach to a bug: a summary and what the trace lacks, the threads over "
        "time, a flame graph, the top functions with their latencies and slowest calls, and the "
        "notes. It loads nothing from the network, and each item offers the command that digs "
        "deeper.",
    .examples = "tracedb report app.tracedb -o report.html",
    .traits = TAKES_RANGE,
    .options =
        (const struct option_spec[]){
            {"output", OPTION_TEXT, "FILE", "where to write it; - is standard output", 'o'},
            {0},
        },
    .run = run,
};
