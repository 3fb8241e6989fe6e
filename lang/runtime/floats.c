// IEEE 754 conversions done with integers, since probe code saves no floating-point register.
#include "lang/runtime/calls.h"

struct float_format {
    int fraction_bits, exponent_bits;
};

#define FLOAT_SINGLE ((struct float_format){23, 8})
#define FLOAT_DOUBLE ((struct float_format){52, 11})

// significand * 2^exponent
struct float_parts {
    bool negative, infinite, not_a_number;
    uint64_t significand;
    int exponent;
};

static int float_top_exponent(struct float_format format)
{
    return (1 << format.exponent_bits) - 1;
}

// The power of two that the least subnormal number has.
static int float_least_exponent(struct float_format format)
{
    return 1 - float_top_exponent(format) / 2 - format.fraction_bits;
}

static struct float_parts float_unpack(struct float_format format, uint64_t bits)
{
    const uint64_t one = UINT64_C(1) << format.fraction_bits, fraction = bits & (one - 1);
    const int biased = (int)(bits >> format.fraction_bits) & float_top_exponent(format);
    const bool special = biased == float_top_exponent(format);
    return (struct float_parts){
        .negative = bits >> (format.fraction_bits + format.exponent_bits) & 1,
        .infinite = special && !fraction,
        .not_a_number = special && fraction,
        .significand = biased ? one | fraction : fraction,
        .exponent = float_least_exponent(format) + (biased ? biased - 1 : 0),
    };
}

// Rounds to the nearest, and ties to even.
static uint64_t float_shift_right(uint64_t value, int shift)
{
    if (shift <= 0)
        return value << -shift;
    if (shift >= 64)
        return 0;
    const uint64_t kept = value >> shift, half = UINT64_C(1) << (shift - 1);
    const uint64_t dropped = value & (2 * half - 1);
    return kept + (dropped > half || (dropped == half && kept & 1));
}

static uint64_t float_pack(struct float_format format, struct float_parts parts)
{
    const uint64_t sign = (uint64_t)parts.negative << (format.fraction_bits + format.exponent_bits);
    const uint64_t infinity = (uint64_t)float_top_exponent(format) << format.fraction_bits;
    if (parts.not_a_number)
        return sign | infinity | UINT64_C(1) << (format.fraction_bits - 1);
    if (parts.infinite || !parts.significand)
        return sign | (parts.infinite ? infinity : 0);
    const int least = float_least_exponent(format);
    const int top_bit = 63 - __builtin_clzll(parts.significand);
    const int normal = parts.exponent + top_bit - format.fraction_bits;
    const int exponent = normal > least ? normal : least;
    // The leading one, and any carry from rounding, add themselves to the exponent's field.
    const uint64_t bits = ((uint64_t)(exponent - least) << format.fraction_bits) +
                          float_shift_right(parts.significand, exponent - parts.exponent);
    return sign | min_u64(bits, infinity);
}

uint64_t call_float_widen(struct context *context, uint64_t bits)
{
    (void)context;
    return float_pack(FLOAT_DOUBLE, float_unpack(FLOAT_SINGLE, (uint32_t)bits));
}

uint64_t call_float_narrow(struct context *context, uint64_t bits)
{
    (void)context;
    return float_pack(FLOAT_SINGLE, float_unpack(FLOAT_DOUBLE, bits));
}

uint64_t call_float_of(struct context *context, uint64_t integer, uint64_t is_signed)
{
    (void)context;
    const bool negative = is_signed && (int64_t)integer < 0;
    return float_pack(FLOAT_DOUBLE, (struct float_parts){
                                        .negative = negative,
                                        .significand = negative ? -integer : integer,
                                    });
}

uint64_t call_float_truncate(struct context *context, uint64_t bits)
{
    (void)context;
    const struct float_parts parts = float_unpack(FLOAT_DOUBLE, bits);
    if (parts.not_a_number || parts.exponent <= -64)
        return 0;
    if (parts.exponent >= 63 - FLOAT_DOUBLE.fraction_bits)
        return parts.negative ? (uint64_t)INT64_MIN : INT64_MAX;
    const uint64_t magnitude = parts.exponent < 0 ? parts.significand >> -parts.exponent
                                                  : parts.significand << parts.exponent;
    return parts.negative ? -magnitude : magnitude;
}

// An integer that sorts as the double does.
static int64_t float_rank(uint64_t bits)
{
    const int64_t magnitude = (int64_t)(bits & INT64_MAX);
    return (int64_t)bits < 0 ? -magnitude : magnitude;
}

uint64_t call_float_compare(struct context *context, uint64_t first, uint64_t second)
{
    (void)context;
    if (float_unpack(FLOAT_DOUBLE, first).not_a_number ||
        float_unpack(FLOAT_DOUBLE, second).not_a_number)
        return 2;
    const int64_t a = float_rank(first), b = float_rank(second);
    return (int64_t)((a > b) - (a < b));
}
