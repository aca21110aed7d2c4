/* The program's text: embedded source, and disassembly. */
#include "cli/debug/handlers.h"
#include "query/analysis/code_listing.h"
#include "query/engine/disassemble.h"
#include "store/sources.h"

enum { MAX_DISASSEMBLED = 1 << 16 };

bool handle_source(struct session *session, json_object *arguments, struct error *error)
{
    json_object *source = typed_member(arguments, "source", json_type_object);
    int64_t reference =
        integer_member(source, "sourceReference", integer_member(arguments, "sourceReference", 0));
    const struct source_file_name *file = source_by_reference(&session->sources, reference);
    const char *path = file ? file->recorded : text_member(source, "path");
    struct buffer text = {0};
    int found = path ? store_source(session->store, path, &text, error) : 0;
    vec_each (byte, &text)
        *byte = *byte ? *byte : ' ';
    if (found > 0)
        respond(session, CELLS(keyed("content", cell_text(buffer_string(&text)))));
    vec_free(&text);
    return found ? found > 0
                 : fail(error,
                        "%s is not in the store; set \"source\" in the launch configuration to the "
                        "folder of its checkout",
                        path ? path : "that source");
}

static struct cell hole_cell(struct session *session, const struct code_row *row)
{
    const char *text = row->size == 1 ? "(did not run)"
                                      : answer_text(session, "(%s bytes that did not run)",
                                                    count_text(row->size).text);
    return KEPT_OBJECT(session, keyed("address", cell_address(MIN_OF(row->address, UNKNOWN - 1))),
                       keyed("instruction", cell_text(text)),
                       keyed("presentationHint", cell_text("invalid")));
}

static bool instruction_cell(struct session *session, struct disassembler **disassembler,
                             const struct code_row *row, struct cell *cell, struct error *error)
{
    struct traced_instruction instruction = {0};
    const char *text;
    struct cell source;
    if (!instruction_describe(session->store, &(struct execution){row->at, 0, UNKNOWN}, row->number,
                              &instruction, error) ||
        !disassemble(disassembler, &instruction, &text, error))
        return false;
    uint64_t line = location_line(instruction.location);
    if (!source_cell(&session->sources, line == UNKNOWN ? NULL : instruction.location->file,
                     &session->work.memory, &source, error))
        return false;
    struct buffer bytes = {0};
    for (unsigned i = 0; instruction.code && i < instruction.size; i++)
        append_format(&bytes, "%s%02x", i ? " " : "", instruction.code[i]);
    *cell = KEPT_OBJECT(
        session, keyed("address", cell_address(row->address)),
        keyed("instruction",
              cell_text(answer_text(session, "%s", text ? text : "(the store has no code)"))),
        keyed("instructionBytes",
              only_if(bytes.count, cell_text(answer_text(session, "%s", buffer_string(&bytes))))),
        keyed("symbol", only_if(instruction.function.name, cell_text(instruction.function.name))),
        keyed("location", source),
        keyed("line", only_if(cell_is_known(source), line_cell(session, line))));
    vec_free(&bytes);
    return true;
}

bool handle_disassemble(struct session *session, json_object *arguments, struct error *error)
{
    int64_t skip = integer_member(arguments, "instructionOffset", 0),
            count = integer_member(arguments, "instructionCount", -1);
    uint64_t address;
    if (!address_argument(arguments, "memoryReference", &address, error))
        return false;
    if (count < 0 || count > MAX_DISASSEMBLED || skip < -MAX_DISASSEMBLED ||
        skip > MAX_DISASSEMBLED)
        return fail_usage(
            error,
            "disassemble needs an \"instructionCount\"; it and \"instructionOffset\" go up to %d",
            MAX_DISASSEMBLED);
    struct code_rows rows = {0};
    struct disassembler *disassembler = NULL;
    struct cell *cells = answer_cells(session, (size_t)count);
    bool ok = list_code(session->store, session->debugger.place.thread, address, (int32_t)skip,
                        (uint32_t)count, &rows, error);
    for (size_t i = 0; ok && i < rows.count; i++) {
        if (rows.data[i].at.block)
            ok = instruction_cell(session, &disassembler, &rows.data[i], &cells[i], error);
        else
            cells[i] = hole_cell(session, &rows.data[i]);
    }
    disassembler_destroy(disassembler);
    vec_free(&rows);
    return ok && respond(session, CELLS(keyed("instructions", cell_list(cells, (size_t)count))));
}
