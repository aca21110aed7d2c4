#include "store/writer.h"

#include "store/write_queue.h"

static const char schema[] = {
#include "store/schema.sql.inc"
};

static uint64_t ns_of(const struct writer *writer, uint64_t tsc)
{
    return tsc != UNKNOWN && writer->clock.mult ? clock_ns(&writer->clock, tsc) : UNKNOWN;
}

static uint64_t if_timed(const struct writer *writer, uint64_t ns)
{
    return writer->clock.mult ? ns : UNKNOWN;
}

void writer_run(struct writer *writer, const char *sql, const char *types, ...)
{
    if (writer->failed)
        return;
    va_list arguments;
    va_start(arguments, types);
    if (writer->queue) {
        write_queue_add(writer, sql, types, &arguments);
    } else {
        struct database *database = &writer->database;
        sqlite3_stmt *statement = database_vquery(database, &writer->error, sql, types, &arguments);
        writer->failed = database_step(database, statement, &writer->error) != 0;
    }
    va_end(arguments);
}

bool writer_check(const struct writer *writer, struct error *error)
{
    if (writer->failed)
        *error = writer->error;
    return !writer->failed;
}

void write_schema(struct writer *writer)
{
    char *sql = text_format("PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                            STORE_APPLICATION_ID, STORE_FORMAT_VERSION, schema);
    writer->failed = writer->failed || !database_exec(&writer->database, sql, &writer->error);
    alloc_free(sql);
    if (!writer->clock.mult)
        return;
    write_meta_number(writer, "time_shift", writer->clock.shift);
    write_meta_number(writer, "time_mult", writer->clock.mult);
    write_meta_number(writer, "time_zero", writer->clock.zero);
}

void write_meta_text(struct writer *writer, const char *key, const char *value)
{
    writer_run(writer, "REPLACE INTO meta VALUES(?, ?)", "tt", key, value);
}

void write_meta_number(struct writer *writer, const char *key, uint64_t value)
{
    writer_run(writer, "REPLACE INTO meta VALUES(?, ?)", "tu", key, value);
}

void write_thread(struct writer *writer, const struct thread_row *thread)
{
    writer_run(writer, "REPLACE INTO threads VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "dtuutuuuuuu", thread->id, thread->label, thread->pid, thread->tid, thread->name,
               thread->first_index, thread->instructions, thread->first_tsc, thread->last_tsc,
               ns_of(writer, thread->first_tsc), ns_of(writer, thread->last_tsc));
    const struct thread_life *life = &thread->life;
    if (life->recorded)
        writer_run(writer, "REPLACE INTO thread_lives VALUES(?, ?, ?, ?, ?)", "duuuu", thread->id,
                   life->start_tsc, life->exit_tsc, ns_of(writer, life->start_tsc),
                   ns_of(writer, life->exit_tsc));
}

void write_module(struct writer *writer, uint32_t id, const char *path, const char *build_id,
                  const char *status)
{
    writer_run(writer, "REPLACE INTO modules VALUES(?, ?, nullif(?, ''), ?)", "dttt", id, path,
               build_id, status);
}

void write_mapping(struct writer *writer, uint64_t pid, const struct region *region, uint64_t tsc)
{
    writer_run(writer, "INSERT INTO mappings VALUES(NULL, ?, ?, ?, ?, ?, ?)", "udiiiu", pid,
               region->module, (int64_t)region->start, (int64_t)region->end,
               (int64_t)region->offset, tsc);
}

void write_chunk(struct writer *writer, const struct chunk_row *chunk, const struct buffer *payload,
                 const struct buffer *stack_ops)
{
    uint64_t checksum = chunk_checksum(chunk, bytes_of(payload->data, payload->count),
                                       bytes_of(stack_ops->data, stack_ops->count));
    writer_run(writer, "INSERT INTO chunks VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
               "uduuuuuuuuuu", chunk->id, chunk->thread, chunk->ordinal, chunk->first_index,
               chunk->instructions, chunk->first_tsc, chunk->last_tsc,
               ns_of(writer, chunk->first_tsc), ns_of(writer, chunk->last_tsc), chunk->events,
               chunk->frame, checksum);
    writer_run(writer, "INSERT INTO chunk_data VALUES(?, ?, ?)", "ubb", chunk->id, payload,
               stack_ops);
}

void write_error(struct writer *writer, const struct error_row *row)
{
    const struct event *event = &row->event;
    writer_run(writer, "REPLACE INTO errors VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)", "udutuutuu",
               row->id, row->thread, event->index, event_name(event->kind), event->ip, row->count,
               row->message, event->tsc, ns_of(writer, event->tsc));
}

void write_error_repeats(struct writer *writer, uint64_t id, uint64_t count)
{
    writer_run(writer, "UPDATE errors SET count = count + ? WHERE id = ?", "uu", count, id);
}

void write_function(struct writer *writer, const struct function_row *row)
{
    writer_run(writer, "REPLACE INTO function_names VALUES(?, ?, ?, ?, ?, ?)", "ddtidd", row->id,
               row->module, row->name, (int64_t)row->offset, (uint32_t)row->role,
               function_checksum(row));
}

void write_alias(struct writer *writer, const char *name, uint32_t function)
{
    writer_run(writer, "INSERT OR IGNORE INTO function_aliases VALUES(?, ?)", "td", name, function);
}

void write_costs(struct writer *writer, uint32_t function, uint32_t thread,
                 const struct costs *costs)
{
    writer_run(writer, "REPLACE INTO function_costs VALUES(?, ?, ?, ?, ?, ?, ?)", "dduuuuu",
               function, thread, costs->entries, costs->self_instructions,
               costs->total_instructions, if_timed(writer, costs->self_ns),
               if_timed(writer, costs->total_ns));
    if (waits_sum(costs->waits))
        writer_run(writer, "REPLACE INTO function_waits VALUES(?, ?, ?, ?)", "dduu", function,
                   thread, costs->waits.kernel_ns, costs->waits.switched_out_ns);
}

void write_stretch(struct writer *writer, uint32_t function, uint32_t thread,
                   const struct stretch_row *row)
{
    uint64_t none = row->entries ? 0 : UNKNOWN;
    writer_run(writer, "REPLACE INTO function_stretches VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "dduuuuuuu", function, thread, row->stretch, row->chunk_mask, row->entries,
               row->first_index | none, (row->last_index - row->first_index) | none,
               row->max_instructions | none, if_timed(writer, row->max_ns) | none);
}

void write_late_call(struct writer *writer, const struct call *call, uint64_t stretch)
{
    writer_run(writer,
               "UPDATE function_stretches SET max_instructions = max(max_instructions, ?),"
               " max_ns = max(max_ns, ?) WHERE function_id = ? AND thread_id = ? AND stretch = ?",
               "uuddu", call->instructions, call->duration_ns, call->function, call->thread,
               stretch);
}

void pack_page(struct compressor *compressor, const struct page_entry *entries, size_t count,
               struct packed_page *page)
{
    struct buffer plain = {0};
    page_encode_blocks(page->id, entries, count, &plain);
    pack_columns(compressor, &plain, &page->blocks);
    plain.count = 0;
    page_encode_details(page->id, entries, count, &plain, &page->files);
    pack_columns(compressor, &plain, &page->detail);
    vec_free(&plain);
}

void write_draft_page(struct writer *writer, uint64_t id, const struct page_entry *entries,
                      size_t count)
{
    struct buffer plain = {0}, packed = {0};
    page_encode_blocks(id, entries, count, &plain);
    pack_quickly(&writer->compressor, &plain, &packed);
    writer_run(writer, "REPLACE INTO block_pages VALUES(?, ?)", "ub", id, &packed);
    vec_free(&plain);
    vec_free(&packed);
}

void erase_draft(struct writer *writer)
{
    writer_run(writer, "DELETE FROM block_pages", "");
    writer_run(writer, "DELETE FROM function_names", "");
}

void write_page(struct writer *writer, struct packed_page *page)
{
    writer_run(writer, "REPLACE INTO block_pages VALUES(?, ?)", "ub", page->id, &page->blocks);
    writer_run(writer, "REPLACE INTO detail_pages VALUES(?, ?)", "ub", page->id, &page->detail);
    vec_each (file, &page->files)
        writer_run(writer, "INSERT OR IGNORE INTO page_sources VALUES(?, ?)", "tu", *file,
                   page->id);
    vec_free(&page->blocks);
    vec_free(&page->detail);
    vec_free(&page->files);
}
