// Which container a process is in.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// The name is like "docker:3f2a9c1b7d4e", or "pidns:4026532301" for a pid namespace that no known
// manager claims. It is empty for a process that is in neither.
void container_find(pid_t tid, char *name, size_t size);
// From the text of /proc/PID/cgroup.
bool container_from_cgroups(const char *cgroups, char *name, size_t size);
