#include "tests/live/support/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

const char *loopback_free_port(struct test *test)
{
    SCOPED_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    expect(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
               getsockname(fd, (struct sockaddr *)&address, &size) == 0,
           "cannot find a free port: %s", strerror(errno));
    return test_format(test, "%d", ntohs(address.sin_port));
}
