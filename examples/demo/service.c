// A stand-in for a service, for `make demo`. Most requests are answered from a cache, and the rest
// wait for a slow store, so the latency has two peaks. It knows nothing of sonde.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { KEYS = 1100, CACHE_SLOTS = 1024, STORE_MICROSECONDS = 200, HASH_ROUNDS = 1000 };

struct entry {
    uint64_t key, value;
};

uint64_t handle_request(struct entry *cache, uint64_t key);

static uint64_t load_from_store(uint64_t key)
{
    usleep(STORE_MICROSECONDS);
    return key * key;
}

static uint64_t sign(uint64_t value)
{
    for (int round = 0; round < HASH_ROUNDS; round++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value;
}

__attribute__((noinline)) uint64_t handle_request(struct entry *cache, uint64_t key)
{
    struct entry *entry = &cache[key % CACHE_SLOTS];
    if (entry->key != key)
        *entry = (struct entry){key, load_from_store(key)};
    return sign(entry->value);
}

int main(void)
{
    struct entry cache[CACHE_SLOTS] = {0};
    // Where Yama restricts ptrace, as on Ubuntu, let the demo's other processes attach.
    pid_t demo = getppid();
    prctl(PR_SET_PTRACER, demo);
    puts("serving");
    fflush(stdout);
    static volatile uint64_t reply;
    while (getppid() == demo)
        reply = reply ^ handle_request(cache, (uint64_t)random() % KEYS);
    return 0;
}
