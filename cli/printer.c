#include "cli/printer.h"

#include "cli/presenters/presenter.h"

static const struct presenter *const presenters[] = {
    &insns_table, &find_table,    &latency_table, &tree_table,     &explain_table,
    &explain_csv, &outline_table, &lines_table,   &annotate_table, &diff_table};

struct printer {
    struct presentation presentation;
    const struct presenter *presenter; /* may be NULL */
    enum format format;
    bool has_rows, shortens;
    const char *store;   /* the one of several whose rows come now, or NULL */
    uint64_t last_shape; /* a digest: several stores share a header */
    vec(struct column) columns;
    vec(struct cell) cells;
};

static void begin(void *context, const struct shape *shape)
{
    struct printer *printer = context;
    struct output *output = printer->presentation.output;
    if (printer->store && printer->presenter && !printer->presentation.shapes) {
        if (printer->has_rows)
            output_line(output, "%s", "");
        output_line(output, "%s:", printer->store);
    }
    printer->presentation.shapes++;
    printer->presentation.rows = 0;
    if (printer->presenter)
        return;
    vec(struct heading) headings = {0};
    uint64_t digest = 0;
    if (printer->store)
        vec_push(&headings, (struct heading){"store", IN_ALL});
    for (size_t i = 0; i < shape->count; i++) {
        vec_push(&headings, (struct heading){shape->columns[i].key, shape->columns[i].use});
        digest = map_hash(digest + text_key(shape->columns[i].key));
    }
    if (!printer->store || digest != printer->last_shape)
        output_columns(output, headings.data, headings.count);
    printer->last_shape = digest;
    vec_free(&headings);
}

static void print_plainly(struct printer *printer, struct row row)
{
    struct output *output = printer->presentation.output;
    printer->columns.count = printer->cells.count = 0;
    if (printer->store) {
        vec_push(&printer->columns, (struct column){"store", COLUMN_TEXT, IN_ALL});
        vec_push(&printer->cells, cell_text(printer->store));
    }
    for (size_t i = 0; printer->store && i < row.shape->count; i++) {
        vec_push(&printer->columns, row.shape->columns[i]);
        vec_push(&printer->cells, row.cells[i]);
    }
    struct shape shape = {printer->columns.data, printer->columns.count, row.shape->is_record};
    row = printer->store ? (struct row){&shape, printer->cells.data} : row;
    if (!shape.is_record || printer->format != FORMAT_TABLE) {
        output_row(output, row.cells, row.shape->count);
        return;
    }
    if (printer->has_rows)
        output_line(output, "%s", "");
    output_record(output, row);
}

static bool print_row(void *context, struct row row)
{
    struct printer *printer = context;
    struct presentation *presentation = &printer->presentation;
    presentation->text.count = presentation->more_text.count = 0;
    if (printer->presenter)
        printer->presenter->row(presentation, row);
    else
        print_plainly(printer, row);
    presentation->rows++;
    printer->has_rows = true;
    return !output_failed(presentation->output);
}

static void print_notice(void *context, const char *text)
{
    output_notice(((struct printer *)context)->presentation.output, "%s", text);
}

/* Empty JSON would pass for "nothing ran". */
static void print_gaps_object(struct printer *printer, const struct gap_summary *gaps)
{
    if (!gaps->count || printer->presentation.rows || printer->format != FORMAT_JSON)
        return;
    struct buffer message = {0};
    append_gaps_notice(&message, gaps);
    struct cell cells[] = {keyed("store", only_if(printer->store, cell_text(printer->store))),
                           keyed("event", cell_text("gaps")),
                           keyed("message", cell_text(buffer_string(&message))),
                           keyed(gaps_column.key, cell_number(gaps->count))};
    output_columns_of(printer->presentation.output, cells, COUNT_OF(cells));
    output_row(printer->presentation.output, cells, COUNT_OF(cells));
    printer->last_shape = 0;
    vec_free(&message);
}

static void see_turn(void *context, const char *path, const struct inquiry *own)
{
    struct printer *printer = context;
    if (!path && own)
        print_gaps_object(printer, &own->gaps);
    printer->store = path;
    printer->presentation.shapes = printer->presentation.rows = 0;
    output_shorten_names(printer->presentation.output,
                         path && printer->shortens ? own->store : NULL);
}

bool print_answer(struct inquiry *inquiry, const struct store_list *stores, struct error *error)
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
    if ((printer.shortens = !option_given(inquiry, "wide")))
        output_shorten_names(output, inquiry->store);
    inquiry->reader =
        (struct answer_reader){&printer, format == FORMAT_TABLE, begin, print_row, print_notice};

    struct many_stores many = {
        stores, option_given(inquiry, "merge") || !options_find(&inquiry->options, "merge"),
        see_turn, &printer};
    if (stores && many.merges && !inquiry->question->merging->keeps_shapes)
        printer.presenter = NULL;
    bool ok = stores ? ask_many_stores(inquiry, &many, error) : inquiry_run(inquiry, error);
    if (ok)
        print_gaps_object(&printer, &inquiry->gaps);
    vec_free(&printer.columns);
    vec_free(&printer.cells);
    vec_free(&printer.presentation.text);
    vec_free(&printer.presentation.more_text);
    struct error later;
    return output_finish(output, ok ? error : &later) && ok;
}
