/* The messages of `tracedb debug`. An input that starts with { has one message a line, which gets
 * its header here; any other is taken as it is. Whatever store it launches, it gets a sample. */
#include <fcntl.h>
#include <json-c/json.h>
#include <unistd.h>

#include "cli/debug/server.h"
#include "query/engine/text.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/support.h"

static void add_headers(const uint8_t *data, const uint8_t *end, struct buffer *input)
{
    for (const uint8_t *line_end; data < end; data = line_end + (line_end < end)) {
        line_end = memchr(data, '\n', (size_t)(end - data));
        line_end = line_end ? line_end : end;
        append_format(input, "Content-Length: %td\r\n\r\n", line_end - data);
        buffer_append(input, data, (size_t)(line_end - data));
    }
}

/* All of the output is JSON under right headers. */
static void check_output(const char *text, const char *end)
{
    static const char field[] = "Content-Length: ";
    while (text < end) {
        char *body;
        check(!strncmp(text, field, strlen(field)));
        size_t size = strtoul(text + strlen(field), &body, 10);
        check(!strncmp(body, "\r\n\r\n", 4) && size <= (size_t)(end - body - 4));
        json_object *message = parse_json(body + 4, size);
        check(json_object_object_get(message, "seq"));
        json_object_put(message);
        text = body + 4 + size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer input = {0};
    sample_numbered(0);
    if (size && *data == '{')
        add_headers(data, data + size, &input);
    else
        buffer_append(&input, data, size);
    int file = open(fuzz_file("messages", input.data, input.count), O_RDONLY);
    char *text;
    size_t length;
    FILE *output = open_memstream(&text, &length);
    struct error error = {0};
    check(file >= 0 && output);
    check(debug_serve(file, output, (struct debug_defaults){0}, &error) || *error.message);
    fclose(output);
    check_output(text, text + length);
    free(text);
    close(file);
    vec_free(&input);
    fuzz_clear();
    return 0;
}
