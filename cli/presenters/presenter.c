#include "cli/presenters/presenter.h"

#include "query/questions/explanation_text.h"

#include <inttypes.h>

void append_indentation(struct buffer *label, uint64_t depth)
{
    for (uint64_t level = 0; level < MIN_OF(depth, MAX_INDENTED_DEPTH); level++)
        append_text(label, "│ ");
    if (depth > MAX_INDENTED_DEPTH)
        append_format(label, "[depth %" PRIu64 "] ", depth);
}

void append_source_text(struct buffer *out, const char *line)
{
    enum { TAB_COLUMNS = 4 };
    for (size_t start = out->count; *line; line++) {
        vec_push(out, *line == '\t' ? ' ' : (uint8_t)*line);
        while (*line == '\t' && (out->count - start) % TAB_COLUMNS)
            vec_push(out, ' ');
    }
}

enum { CALLERS_AT_EACH_END = 3 };

const char *callers_text(struct buffer *text, struct cell path)
{
    text->count = 0;
    for (size_t i = 1; i + 1 < path.number; i++) {
        if (i <= CALLERS_AT_EACH_END || i + 1 + CALLERS_AT_EACH_END >= path.number)
            append_name(text, i > 1 ? " > " : "  under ", path.items[i].text);
        else if (i == CALLERS_AT_EACH_END + 1)
            append_text(text, " > ...");
    }
    return buffer_string(text);
}

void print_remark(struct output *output, const char *text)
{
    struct cell none = cell_absent();
    if (text && *text)
        OUTPUT_ROW(output, none, none, none, none, none, cell_text(text));
}
