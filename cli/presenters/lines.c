/* Source lines, indented by the depth of their calls. */
#include <inttypes.h>

#include "cli/presenters/presenter.h"
#include "query/questions/listing.h"

static const struct heading headings[] = {{"position", IN_ALL},
                                          {"ns", IF_KNOWN},
                                          {"function", IN_ALL},
                                          {"source", IN_ALL},
                                          {"text", IN_ALL}};

static void present(struct presentation *presentation, struct row row)
{
    HEADINGS(presentation, headings);
    struct buffer *text = &presentation->text;
    struct cell event = row_cell(row, "event"), inlined = row_cell(row, "inlined_function");
    const char *file = text_in(row_cell(row, "file")), *line = text_in(row_cell(row, "text"));
    uint64_t depth = row_cell(row, "depth").number, count = row_cell(row, "instructions").number;
    if (is_word(event, "interrupt")) {
        append_text(text, "[interrupted for good] ");
        append_source_text(text, line ? line + strspn(line, " \t") : "");
    } else if (cell_is_known(event)) {
        append_format(text, "[gap: %s]", event.text);
    } else {
        append_indentation(text, depth);
        if (line)
            append_source_text(text, line + strspn(line, " \t"));
        else if (!file)
            append_format(text, "[%s instruction%s without lines]", count_text(count).text,
                          plural(count));
    }
    OUTPUT_ROW(presentation->output, position_in(row), row_cell(row, "ns"),
               cell_is_known(inlined) ? inlined : row_cell(row, "function"),
               cell_source(&presentation->more_text, file, number_in(row_cell(row, "line"))),
               cell_text(buffer_string(text)));
}

const struct presenter lines_table = {&lines_question, FORMAT_TABLE, present, NULL};
