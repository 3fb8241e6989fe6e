// Everything that a live test needs. A test file looks like this:
//
//     static void counts_calls(struct test *test)
//     {
//         struct program *target = target_start(test, "plain");
//         struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
//         struct counts made = target_finish(target);
//         program_expect_exit(sonde, 0);
//         sonde_expect_counts(sonde, made);
//     }
//
//     int main(int argc, char **argv)
//     {
//         struct suite suite = suite_begin(argc, argv);
//         SUITE_ADD(&suite, counts_calls);
//         return suite_run(&suite);
//     }
#pragma once

#include "tests/live/support/process.h"
#include "tests/live/support/program.h"
#include "tests/live/support/snapshot.h"
#include "tests/live/support/sonde.h"
#include "tests/live/support/suite.h"
#include "tests/live/support/target.h"
#include "tests/live/support/test.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#ifdef __x86_64__
#define FOR_CPU(x86_64, aarch64) x86_64
#else
#define FOR_CPU(x86_64, aarch64) aarch64
#endif

#define LIBRARY_DIRECTORY "/usr/lib/" FOR_CPU("x86_64", "aarch64") "-linux-gnu"
#include <unistd.h>

#define GROUP_CALL FOR_CPU("getpgrp", "getpgid") // the system call behind getpgrp()
