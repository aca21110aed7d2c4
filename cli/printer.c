#include "cli/printer.h"

#include "cli/presenters/presenter.h"

static const struct presenter *const presenters[] = {
    &insns_table, &find_table,    &latency_table, &tree_table,    &explain_table,
    &explain_csv, &outline_table, &lines_table,   &annotate_table};

struct printer {
    struct presentation presentation;
    const struct presenter *presenter; /* may be NULL */
    enum format format;
    bool has_rows;
};

static void begin(void *context, const struct shape *shape)
{
    struct printer *printer = context;
    printer->presentation.shapes++;
    printer->presentation.rows = 0;
    if (printer->presenter)
        return;
    struct heading *headings = alloc_zeroed(shape->count, sizeof *headings);
    for (size_t i = 0; i < shape->count; i++)
        headings[i] = (struct heading){shape->columns[i].key, shape->columns[i].use};
    output_columns(printer->presentation.output, headings, shape->count);
    free(headings);
}

static bool print_row(void *context, struct row row)
{
    struct printer *printer = context;
    struct presentation *presentation = &printer->presentation;
    presentation->text.count = presentation->more_text.count = 0;
    if (printer->presenter)
        printer->presenter->row(presentation, row);
    else if (row.shape->is_record && printer->format == FORMAT_TABLE)
        output_record(presentation->output, row);
    else
        output_row(presentation->output, row.cells, row.shape->count);
    presentation->rows++;
    printer->has_rows = true;
    return !output_failed(presentation->output);
}

static void print_notice(void *context, const char *text)
{
    output_notice(((struct printer *)context)->presentation.output, "%s", text);
}

/* Empty JSON would pass for "nothing ran". */
static void print_gaps_object(struct output *output, const struct gap_summary *gaps)
{
    struct buffer message = {0};
    append_gaps_notice(&message, gaps);
    struct cell cells[] = {keyed("event", cell_text("gaps")),
                           keyed("message", cell_text(buffer_string(&message))),
                           keyed(gaps_column.key, cell_number(gaps->count))};
    output_columns_of(output, cells, COUNT_OF(cells));
    output_row(output, cells, COUNT_OF(cells));
    vec_free(&message);
}

bool print_answer(struct inquiry *inquiry, struct error *error)
{
    enum format format = option_given(inquiry, "json")  ? FORMAT_JSON
                         : option_given(inquiry, "csv") ? FORMAT_CSV
                                                        : FORMAT_TABLE;
    struct output *output = output_create(format);
    struct printer printer = {{output, .inquiry = inquiry}, .format = format};
    for (size_t i = 0; i < COUNT_OF(presenters); i++)
        if (presenters[i]->question == inquiry->question && presenters[i]->format == format &&
            !(presenters[i]->unless && option_given(inquiry, presenters[i]->unless)))
            printer.presenter = presenters[i];
    if (!option_given(inquiry, "wide"))
        output_shorten_names(output, inquiry->store);
    inquiry->reader =
        (struct answer_reader){&printer, format == FORMAT_TABLE, begin, print_row, print_notice};

    bool ok = inquiry_run(inquiry, error);
    if (ok && inquiry->gaps.count && !printer.has_rows && format == FORMAT_JSON)
        print_gaps_object(output, &inquiry->gaps);
    vec_free(&printer.presentation.text);
    vec_free(&printer.presentation.more_text);
    struct error later;
    return output_finish(output, ok ? error : &later) && ok;
}
