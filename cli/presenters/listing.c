/* Instructions, with an event where the instruction would be. */
#include <inttypes.h>

#include "cli/presenters/presenter.h"
#include "query/questions/listing.h"

static const struct heading headings[] = {{"position", IN_ALL},    {"ns", IF_KNOWN},
                                          {"ip", IN_ALL},          {"function", IN_ALL},
                                          {"instruction", IN_ALL}, {"source", IF_KNOWN}};

/* "util.h:7 in square, main.c:30": each inlined function, then the line that it is inlined at. */
static struct cell source_chain(struct presentation *presentation, struct row row)
{
    struct buffer *text = &presentation->text;
    struct cell inlined = row_cell(row, "inlined");
    if (!cell_is_known(inlined))
        return cell_absent();
    append_source(text, text_in(row_cell(row, "file")), number_in(row_cell(row, "line")));
    for (const struct cell *level = inlined.items; inlined.number--; level++) {
        const char *file = text_in(cell_member(*level, "call_file"));
        append_format(text, " in %s%s", name_in(presentation, cell_member(*level, "function")),
                      file ? ", " : "");
        if (file)
            append_source(text, file, number_in(cell_member(*level, "call_line")));
    }
    return cell_text(buffer_string(text));
}

static struct cell event_text(struct buffer *text, struct row row)
{
    struct cell value = row_cell(row, "value");
    const char *message = text_in(row_cell(row, "message"));
    append_format(text, "[%s%s", row_cell(row, "gap").number ? "gap: " : "",
                  text_in(row_cell(row, "event")));
    if (cell_is_known(value))
        append_format(text, value.number > UINT16_MAX ? " 0x%" PRIx64 : " %" PRIu64, value.number);
    append_format(text, "]%s%s", message ? " " : "", message ? message : "");
    return cell_text(buffer_string(text));
}

static void present(struct presentation *presentation, struct row row)
{
    HEADINGS(presentation, headings);
    bool is_event = cell_is_known(row_cell(row, "event"));
    struct cell disassembly = row_cell(row, "disassembly");
    OUTPUT_ROW(presentation->output, position_in(row), row_cell(row, "ns"), row_cell(row, "ip"),
               row_cell(row, "function"),
               is_event                     ? event_text(&presentation->text, row)
               : cell_is_known(disassembly) ? disassembly
                                            : row_cell(row, "class"),
               source_chain(presentation, row));
}

const struct presenter insns_table = {&insns_question, FORMAT_TABLE, present, NULL};
const struct presenter find_table = {&find_question, FORMAT_TABLE, present, NULL};
