#include "probes/elf/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>

struct client;

bool debuginfod_is_set_up(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

int debuginfod_fetch(const uint8_t *build_id, size_t size)
{
    void *library = debuginfod_is_set_up()
                        ? dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)
                        : NULL;
    if (!library)
        return -1;
    struct client *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(struct client *, const unsigned char *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(struct client *) = dlsym(library, "debuginfod_end");
    struct client *client = begin && find && end ? begin() : NULL;
    int fd = -1;
    if (client) {
        fd = find(client, build_id, (int)size, NULL);
        end(client);
    }
    dlclose(library);
    return fd < 0 ? -1 : fd;
}
