/* Typed access to a JSON description, with messages that name the key. The first fault sticks:
 * every later question gets an absent answer, so a reader checks once, at the end. */
#ifndef INDEXER_INPUT_LLDB_JSON_H
#define INDEXER_INPUT_LLDB_JSON_H

#include "indexer/input/input.h"

struct document {
    struct json_object *root;
    struct error *error;
    bool failed;
};

/* A place in a document. A key that is missing or null has no value. */
struct item {
    struct document *document;
    struct json_object *value;
    char path[96]; /* such as processes[0].pid */
};

/* The root item. Close the document even if it has failed. */
struct item document_open(struct document *document, const char *text, struct error *error);
void document_close(struct document *document);

/* Fails the document with "<path>: <message>". */
void item_fail(const struct item *item, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A member of an object; the key's letter case does not matter. */
struct item item_member(const struct item *object, const char *key);

/* The size of an array, and one of its elements. */
size_t item_count(const struct item *array);
struct item item_element(const struct item *array, size_t index);

/* These fail on an absent value, and then give "" or 0. A number may be written as a string. */
const char *item_text(const struct item *item);
uint64_t item_number(const struct item *item, uint64_t limit);

/* A 64-bit pattern, which may also be written as a negative number. */
uint64_t item_bits(const struct item *item);

#endif
