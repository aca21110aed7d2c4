/* The store reader, through the program's commands. An input is the numbers of a sample and of a
 * command, and then a few changes to the sample's rows and to its file. */
#include "tests/fuzz/commands.h"
#include "tests/fuzz/support.h"

enum { MAX_CHANGES = 4, MAX_TEXT_BYTES = 24 };

enum change {
    ADD,
    FLIP_BIT,
    NEAR_ZERO,
    NEAR_POWER,
    ANY_NUMBER,
    TEXT,
    BYTE,
    SET_NULL,
    DELETE,
    KINDS
};

static uint64_t changed_number(enum change change, uint64_t number, struct bytes *input)
{
    if (change == ANY_NUMBER)
        return bytes_u64(input);
    uint8_t operand = bytes_u8(input);
    if (change == FLIP_BIT)
        return number ^ UINT64_C(1) << operand % 64;
    if (change == NEAR_POWER)
        return (UINT64_C(1) << operand % 64) + operand / 64 - 2;
    return (change == ADD ? number : 0) + (uint64_t)(int8_t)operand;
}

static void set_text(struct sample *sample, const struct sample_value *place, struct bytes *input)
{
    char text[MAX_TEXT_BYTES] = "";
    bytes_copy(input, text, bytes_u8(input) % sizeof text);
    sample_set(sample, place, "t", text);
}

static void set_byte(struct sample *sample, const struct sample_value *place, struct bytes *input)
{
    unsigned part = bytes_u8(input), at = bytes_u16(input);
    struct buffer contents = blob_part(place->value, part);
    if (contents.count)
        contents.data[at % contents.count] = bytes_u8(input);
    sample_set_part(sample, place, part, &contents);
    vec_free(&contents);
}

static void change_row(struct sample *sample, struct bytes *input)
{
    enum change change = bytes_u8(input) % KINDS;
    unsigned number = bytes_u16(input);
    const struct sample_value *place = change == BYTE
                                           ? &sample->blobs.data[number % sample->blobs.count]
                                           : &sample->values.data[number % sample->values.count];
    if (change == TEXT)
        set_text(sample, place, input);
    else if (change == BYTE)
        set_byte(sample, place, input);
    else if (change == SET_NULL)
        sample_set(sample, place, "u", UNKNOWN);
    else if (change == DELETE)
        (void)database_run(&sample->database, &(struct error){0}, place->delete, "d", place->row);
    else
        sample_set(sample, place, "i",
                   changed_number(change, (uint64_t)sqlite3_value_int64(place->value), input));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    struct sample *sample = sample_numbered(bytes_u8(&input));
    unsigned command = bytes_u8(&input), changes = bytes_u8(&input);
    sample_begin(sample);
    for (unsigned i = 0; i <= changes % MAX_CHANGES && bytes_left(&input); i++)
        change_row(sample, &input);
    uint16_t place = bytes_u16(&input);
    run_command_on(sample,
                   changes > UINT8_MAX - 16 ? sample_file(sample, place, bytes_u8(&input)) : NULL,
                   command);
    sample_undo(sample);
    return 0;
}
