#!/usr/bin/env -S sonde -s
/*
 * Which mutexes do threads wait for? Shows the ten with the most time spent in locking them.
 *
 *     sonde -s locks.d -p PID
 */
#pragma D option quiet

pid$target:libc:pthread_mutex_lock:return
{
    @waited[entry(arg0)] = sum(duration);
}

END
{
    trunc(@waited, 10);
    normalize(@waited, 1000);
    printa("mutex %#x: %@d us\n", @waited);
}
