// Debug files from the servers that DEBUGINFOD_URLS names. elfutils' client library is loaded only
// when one is asked for, since it brings a web client with it.
#pragma once

#include "base/util.h"

bool debuginfod_is_set_up(void);
// A descriptor for the file, from the client's cache or by waiting for a download; or -1.
int debuginfod_fetch(const uint8_t *build_id, size_t size);
