#include "disasm/effects.h"

static struct effect half_of(const struct effect *effect, struct effect_place memory, size_t index)
{
    const struct effect_place half = effect->pair[index];
    memory.size /= 2;
    memory.offset += (int64_t)index * memory.size;
    if (effect->memory.kind == PLACE_NONE)
        return (struct effect){.kind = EFFECT_COPY, .to = memory, .from = half};
    return (struct effect){EFFECT_COPY, half, memory, memory, .changes = register_bit(half.number)};
}

size_t effect_split(const struct effect *effect, struct effect parts[EFFECT_PARTS])
{
    const struct effect_place memory = effect->memory.kind ? effect->memory : effect->to;
    size_t count = 0;
    if (effect->pair[0].size) {
        // A load of the register that has the address comes last.
        const size_t first = effect->pair[0].number == memory.number;
        parts[count++] = half_of(effect, memory, first);
        parts[count++] = half_of(effect, memory, !first);
    } else {
        parts[count++] = *effect;
        parts->changes &= effect->stride ? ~register_bit(memory.number) : UINT64_MAX;
        parts->stride = 0;
    }
    if (effect->stride)
        parts[count++] = (struct effect){EFFECT_ADDRESS,
                                         {PLACE_REGISTER, memory.number, 0, sizeof(uint64_t)},
                                         {PLACE_MEMORY, memory.number, effect->stride, 0},
                                         .changes = register_bit(memory.number)};
    return count;
}
