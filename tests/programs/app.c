/* The program of the demo and the manual: a table that answers "put KEY VALUE" and "get KEY".
 * Now and then a put has to grow the table, a get of an unknown key crashes, and -DFOLD_CASE adds
 * a regression. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request {
    char *verb, *key, *value;
};

struct entry {
    struct entry *next;
    char *key, *value;
};

static struct entry **buckets;
static size_t capacity, count;

static size_t hash(const char *key)
{
    size_t sum = 5381;
    for (; *key; key++)
        sum = sum * 33 + (unsigned char)*key;
    return sum;
}

static void place(struct entry *entry)
{
    struct entry **bucket = &buckets[hash(entry->key) % capacity];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(void)
{
    struct entry **old = buckets;
    size_t old_capacity = capacity;
    capacity = capacity ? 4 * capacity : 16;
    buckets = calloc(capacity, sizeof(struct entry *));
    for (size_t i = 0; i < old_capacity; i++)
        for (struct entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            place(entry);
        }
    free(old);
}

static struct entry *insert(const char *key, const char *value)
{
    if (count++ == capacity)
        grow();
    struct entry *entry = malloc(sizeof *entry);
    entry->key = strdup(key);
    entry->value = strdup(value);
    place(entry);
    return entry;
}

static struct entry *lookup(const char *key)
{
    struct entry *entry = buckets[hash(key) % capacity];
    while (entry && strcmp(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

static char *next_word(char **rest)
{
    char *word = *rest, *end = word;
    while (*end > ' ')
        end++;
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static void parse(char *line, struct request *request)
{
    request->verb = next_word(&line);
    request->key = next_word(&line);
    request->value = next_word(&line);
#ifdef FOLD_CASE
    for (size_t i = 0; i < strlen(request->key); i++)
        request->key[i] = (char)tolower(request->key[i]);
#endif
}

static void reply(const struct entry *entry)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference)
    printf("%s=%s\n", entry->key, entry->value);
}

static void handle_request(char *line)
{
    struct request request;
    parse(line, &request);
    if (request.verb[0] == 'p')
        reply(insert(request.key, request.value));
    else
        reply(lookup(request.key));
}

int main(void)
{
    char line[200];
    grow();
    while (fgets(line, sizeof line, stdin))
        handle_request(line);
    return 0;
}
