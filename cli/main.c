#include "cli/channel.h"
#include "cli/front.h"
#include "cli/list.h"
#include "cli/output/consumer.h"
#include "cli/repair.h"
#include "cli/script.h"
#include "cli/status.h"

#include <string.h>
#include <unistd.h>

static int print(const char *text)
{
    const size_t length = strlen(text);
    return write_fully(STDOUT_FILENO, text, length) == length ? STATUS_OK : STATUS_FAILURE;
}

// A script is compiled before any target is touched.
static int run_script(const struct arguments *arguments)
{
    struct error error;
    if (!consumer_check_format(arguments->format, &error)) {
        message_print("%s", error.text);
        return STATUS_USAGE;
    }
    struct program *program = script_compile(arguments, &error);
    if (!program) {
        message_print("%s", error.text);
        return STATUS_FAILURE;
    }
    if (arguments->show_bytecode) {
        SCOPED_TEXT struct text listing = {0};
        program_list(program, &listing);
        write_fully(STDERR_FILENO, listing.bytes, listing.length);
    }
    const int status = arguments->compile_only ? STATUS_OK : front_run(arguments, program);
    program_destroy(program);
    return status;
}

static int run(struct arguments *arguments)
{
    switch (arguments->command) {
    case COMMAND_HELP:
        return print(arguments_help);
    case COMMAND_VERSION:
        return print(arguments_version);
    case COMMAND_REPAIR:
        return repair_run(arguments);
    case COMMAND_LIST:
        list_add_default_descriptions(arguments);
        return run_script(arguments);
    default:
        return run_script(arguments);
    }
}

int main(int argc, char **argv)
{
    SCOPED(arguments_deinit) struct arguments arguments = {0};
    struct error error;
    if (arguments_parse(&arguments, argc, argv, &error))
        return run(&arguments);
    message_print("%s", error.text);
    return STATUS_USAGE;
}
