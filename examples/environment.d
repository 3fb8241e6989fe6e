#!/usr/bin/env -S sonde -s
/*
 * Which environment variables does a command look at, and what does it find?
 *
 *     sonde -s environment.d -- COMMAND
 */
#pragma D option quiet

pid$target:libc:getenv:return
{
    printf("%S=%S\n", copyinstr(entry(arg0)), retval ? copyinstr(retval) : "(not set)");
}
