/* The arguments of the viewer's requests, given straight to the server's handler. An input is a
 * question's name and then NAME=VALUE on each further line. */
#include <json-c/json.h>

#include "cli/view/answer.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/support.h"

enum { MAX_REPORTS = 50 };

/* SQL can rightly run for ever, until the page closes its connection. */
static bool is_still_wanted(void *reports, double share)
{
    (void)share;
    return ++*(unsigned *)reports < MAX_REPORTS;
}

static void check_answer(const struct buffer *json, int code)
{
    json_object *answer = parse_json((const char *)json->data, json->count);
    check(json_object_object_get(answer, code ? "error" : "rows"));
    if (code == ERROR_DAMAGED)
        fuzz_fail(json_object_to_json_string(answer));
    json_object_put(answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(alloc_zeroed(size + 1, 1), data, size), *rest = text;
    struct asked asked = {strsep(&rest, "\n"), true, .listener = {is_still_wanted, &(unsigned){0}}};
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        vec_push(&asked.arguments, (struct asked_argument){name, value ? value : ""});
    }
    const char *store = sample_file(sample_numbered(0), 0, 0);
    struct viewed viewed = {store, sample_numbered(1)->database.path, .jobs = 1};
    struct buffer json = {0};
    int code = answer_asked(&viewed, &asked, &json);
    check_answer(&json, code);
    vec_free(&json);
    vec_free(&asked.arguments);
    free(text);
    fuzz_clear();
    return 0;
}
