/* Instructions under their source lines. */
#include "cli/presenters/presenter.h"
#include "query/questions/listing.h"

static const struct heading headings[] = {{"", IN_ALL},       {"line", IF_KNOWN},
                                          {"count", IN_ALL},  {"taken", IF_KNOWN},
                                          {"offset", IN_ALL}, {"code", IN_ALL}};

static uint64_t key_of(struct cell text)
{
    return cell_is_text(text) ? text_key(text.text) : 0;
}

/* Whether the key differs from the last one in that place. */
static bool is_new(uint64_t *kept, uint64_t key)
{
    bool differs = *kept != key;
    *kept = key;
    return differs;
}

static void print_line(struct presentation *presentation, struct row row)
{
    struct buffer *text = &presentation->text;
    struct cell none = cell_absent(), inlined = row_cell(row, "inlined_function");
    const char *source = text_in(row_cell(row, "text"));
    append_source(text, text_in(row_cell(row, "file")), number_in(row_cell(row, "line")));
    if (cell_is_known(inlined))
        append_format(text, " in %s", name_in(presentation, inlined));
    if (source) {
        append_text(text, "  ");
        append_source_text(text, source + strspn(source, " \t"));
    }
    OUTPUT_ROW(presentation->output, only_if(row_cell(row, "hot").number, cell_text("*")),
               row_cell(row, "line_share"), none, none, none, cell_text(buffer_string(text)));
}

static void present(struct presentation *presentation, struct row row)
{
    struct output *output = presentation->output;
    struct cell function = row_cell(row, "function"), module = row_cell(row, "module"),
                file = row_cell(row, "file");
    struct cell none = cell_absent(), count = row_cell(row, "count"),
                taken = row_cell(row, "taken");
    bool begins = is_new(&presentation->kept[0], key_of(function) + row_cell(row, "offset").number -
                                                     row_cell(row, "function_offset").number);
    if (begins) {
        if (presentation->rows)
            output_line(output, "%s", "");
        output_line(output, "%s in %s", name_in(presentation, function), text_in(module));
        OUTPUT_COLUMNS(output, headings);
    }
    if ((is_new(&presentation->kept[1], key_of(file) + row_cell(row, "line").number) || begins) &&
        cell_is_known(file))
        print_line(presentation, row);
    const char *disassembly = text_in(row_cell(row, "disassembly"));
    append_format(&presentation->more_text, "    %s", disassembly ? disassembly : "");
    OUTPUT_ROW(output, none, none, count,
               only_if(cell_is_known(taken), cell_share(taken.number, count.number)),
               row_cell(row, "offset"), cell_text(buffer_string(&presentation->more_text)));
}

const struct presenter annotate_table = {&annotate_question, FORMAT_TABLE, present, NULL};
