#include "tests/unit/support/x86_64/listing.h"

#include <string.h>

// A line is "address:\tbytes\ttext", and the text gives any address that it refers to as "hex
// <name>".
static bool parse_line(char *line, struct listed_instruction *instruction)
{
    char *bytes;
    *instruction = (struct listed_instruction){.address = strtoull(line, &bytes, 16)};
    char *text = string_starts_with(bytes, ":\t") ? strchr(bytes + 2, '\t') : NULL;
    if (!text)
        return false;
    for (const char *digit = bytes + 2; digit < text && *digit != ' '; digit += 3)
        instruction->length++;
    char *name = strstr(text, " <");
    if (name) {
        *name = '\0';
        *(strchr(text, '#') ? &instruction->operand : &instruction->target) =
            strtoull(strrchr(text, ' ') + 1, NULL, 16);
    }
    return true;
}

void binary_list(const char *path, listing *instructions)
{
    SCOPED_TEXT struct text command = {0};
    text_printf(&command, "objdump -d --insn-width=15 '%s' 2>/dev/null", path);
    FILE *output = popen(command.bytes, "r"); // NOLINT(cert-env33-c): the loader gave the path
    assert_non_null(output);
    SCOPED_MEMORY char *line = NULL;
    struct listed_instruction instruction;
    for (size_t capacity = 0; getline(&line, &capacity, output) > 0;)
        if (parse_line(line, &instruction))
            vector_push(instructions, instruction);
    binary_require(pclose(output) == 0, "objdump");
    assert_true(instructions->count > 0);
}
