#!/usr/bin/env -S sonde -s
/*
 * What did malloc give out that has not come back? Shows the ten sizes that hold the most memory.
 *
 *     sonde -s leaks.d -p PID --duration 60s
 */
#pragma D option quiet

size_t size_at[uintptr_t];

pid$target:libc:malloc:return
/retval && entry(arg0)/
{
    size_at[retval] = entry(arg0);
    @held[size_at[retval]] = sum(size_at[retval]);
}

pid$target:libc:free:entry,
pid$target:libc:realloc:entry
/size_at[arg0]/
{
    @held[size_at[arg0]] = sum(-size_at[arg0]);
    size_at[arg0] = 0;
}

END
{
    trunc(@held, 10);
    printa("%@d bytes in blocks of %d\n", @held);
}
