/* Building a recording, and reading from it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "indexer/input/input.h"
#include "store/base/records.h"

struct trace_buffer *recording_add_buffer(struct recording *recording, char *name, int32_t cpu,
                                          enum protocol protocol, const struct source *source)
{
    vec_push(&recording->buffers, (struct trace_buffer){.name = name,
                                                        .cpu = cpu,
                                                        .protocol = protocol,
                                                        .file = source->path,
                                                        .descriptor = source->descriptor,
                                                        .owner = {-1, -1},
                                                        .space = SPACE_SHARED});
    return vec_last(&recording->buffers);
}

struct stretch *buffer_add_stretch(struct trace_buffer *buffer)
{
    vec_push(&buffer->stretches, (struct stretch){0});
    return vec_last(&buffer->stretches);
}

void stretch_append(struct stretch *stretch, uint64_t file_offset, uint64_t size)
{
    if (size)
        vec_push(&stretch->extents, (struct extent){stretch->size, file_offset, size});
    stretch->size += size;
}

void stretch_shorten(struct stretch *stretch, uint64_t size)
{
    stretch->size -= MIN_OF(size, stretch->size);
    while (stretch->extents.count && vec_last(&stretch->extents)->position >= stretch->size)
        stretch->extents.count--;
    if (stretch->extents.count)
        vec_last(&stretch->extents)->size = stretch->size - vec_last(&stretch->extents)->position;
}

void stretch_set_loss(struct stretch *stretch, enum event_kind kind, const char *format, ...)
{
    if (stretch->loss)
        return;
    va_list arguments;
    va_start(arguments, format);
    stretch->loss = text_vformat(format, arguments);
    va_end(arguments);
    stretch->loss_kind = kind;
}

bool stretch_read(const struct trace_buffer *buffer, const struct stretch *stretch,
                  uint64_t position, uint8_t *out, size_t size, struct error *error)
{
    size_t next = vec_count_up_to(&stretch->extents, position) - 1;
    const struct source source = {buffer->file, buffer->descriptor, 0};
    for (size_t done = 0; done < size; next++) {
        const struct extent *extent = &stretch->extents.data[next];
        uint64_t skipped = position + done - extent->position;
        size_t part = (size_t)MIN_OF(size - done, extent->size - skipped);
        if (!source_read(&source, extent->file_offset + skipped, out + done, part, error))
            return false;
        done += part;
    }
    return true;
}

void recording_add_thread(struct recording *recording, struct thread_ref ref, const char *name)
{
    vec_push(&recording->threads,
             (struct recording_thread){ref, .name = name ? text_copy(name) : NULL});
}

static int compare_threads(const void *left, const void *right)
{
    const struct recording_thread *a = left, *b = right;
    return a->ref.tid != b->ref.tid ? ORDER_OF(a->ref.tid, b->ref.tid)
                                    : ORDER_OF(a->ref.pid, b->ref.pid);
}

void recording_sort_threads(struct recording *recording)
{
    vec_sort(&recording->threads, compare_threads);
}

const struct recording_thread *recording_thread(const struct recording *recording,
                                                struct thread_ref ref)
{
    const struct recording_thread key = {.ref = ref};
    size_t before = vec_count_while(thread, &recording->threads, compare_threads(thread, &key) < 0);
    if (before == recording->threads.count)
        return NULL;
    const struct recording_thread *found = &recording->threads.data[before];
    return found->ref.tid == ref.tid && (ref.pid == -1 || found->ref.pid == ref.pid) ? found : NULL;
}

void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *value = text_vformat(format, arguments);
    va_end(arguments);
    vec_each (fact, &recording->facts) {
        if (!strcmp(fact->key, key)) {
            free(fact->value);
            fact->value = value;
            return;
        }
    }
    vec_push(&recording->facts, (struct fact){key, value});
}

void recording_warn(struct recording *recording, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(&recording->warnings, text_vformat(format, arguments));
    va_end(arguments);
}

void recording_map_elf(struct recording *recording, int32_t space, const struct module *module,
                       uint64_t bias)
{
    const struct segment *segments;
    size_t count = module_segments(module, &segments);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = segments[i].address + bias;
        struct region region = {start, start + segments[i].size, segments[i].offset, module->id};
        spaces_map(recording->spaces, &(struct mapping){space, 0, region});
    }
}

static void free_buffer(struct trace_buffer *buffer)
{
    vec_each (stretch, &buffer->stretches) {
        vec_free(&stretch->extents);
        free(stretch->loss);
    }
    vec_free(&buffer->stretches);
    vec_free(&buffer->switches);
    free(buffer->etm);
    free(buffer->name);
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    vec_each (buffer, &recording->buffers)
        free_buffer(buffer);
    vec_free(&recording->buffers);
    vec_each (file, &recording->files) {
        close(file->descriptor);
        free(file->path);
    }
    vec_free(&recording->files);
    vec_each (thread, &recording->threads)
        free(thread->name);
    vec_free(&recording->threads);
    vec_each (filter, &recording->filters)
        free(filter->file);
    vec_free(&recording->filters);
    vec_each (fact, &recording->facts)
        free(fact->value);
    vec_free(&recording->facts);
    vec_each (warning, &recording->warnings)
        free(*warning);
    vec_free(&recording->warnings);
    spaces_destroy(recording->spaces);
    modules_destroy(recording->modules);
    free(recording);
}

size_t buffer_switches_up_to(const struct trace_buffer *buffer, uint64_t tsc)
{
    return vec_count_up_to(&buffer->switches, tsc);
}
