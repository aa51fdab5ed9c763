/* The vector primitives in plain C. The other instruction sets must give these results. */
#pragma once

#define BY_LANE(type, lanes, value)                  \
    type result = {0};                               \
    for (int i = 0; i < lanes; i++) result[i] = value; \
    return result

_Static_assert(LANES64 == 2, "any() looks at two lanes");

/* Keeps a compiler from loading a value twice, or from regrouping a long sum until it spills. */
INLINE u16v in_register(u16v value) { return value; }
/* sum + a[2i] * b[2i] + a[2i + 1] * b[2i + 1], of signed 16-bit lanes. */
INLINE u32v dot(u32v sum, u16v a, u16v b) {
    u32v low_of_a = (u32v)((i32v)((u32v)a << HALF_BITS) >> HALF_BITS);
    u32v low_of_b = (u32v)((i32v)((u32v)b << HALF_BITS) >> HALF_BITS);
    u32v first = low_of_a * low_of_b;
    return sum + first + (u32v)((i32v)a >> HALF_BITS) * (u32v)((i32v)b >> HALF_BITS);
}
INLINE u16v multiply_high(u16v a, u16v b) { BY_LANE(u16v, LANES16, (uint16_t)((uint32_t)a[i] * b[i] >> HALF_BITS)); }
INLINE u64v multiply_even(u32v a, u32v b) { BY_LANE(u64v, LANES64, (uint64_t)a[2 * i] * b[2 * i]); }
INLINE u64v multiply_even_signed(u32v a, u32v b) {
    BY_LANE(u64v, LANES64, (uint64_t)((int64_t)(int32_t)a[2 * i] * (int32_t)b[2 * i]));
}

/* The low (or high) half of each lane of a, each followed by that of b. */
INLINE u16v low_halves(u32v a, u32v b) { return (u16v)((a & LOW_HALF) | b << HALF_BITS); }
INLINE u16v high_halves(u32v a, u32v b) { return (u16v)(a >> HALF_BITS | (b & HIGH_HALF)); }
/* The even 32-bit lanes of one vector, and the odd ones of another. */
INLINE u32v merge_lanes(u64v even, u64v odd) { return (u32v)((even & LOW_WORD) | (odd & HIGH_WORD)); }

INLINE u16v min_u16(u16v a, u16v b) { BY_LANE(u16v, LANES16, a[i] < b[i] ? a[i] : b[i]); }
INLINE u16v max_u16(u16v a, u16v b) { BY_LANE(u16v, LANES16, a[i] > b[i] ? a[i] : b[i]); }
INLINE u32v min_u32(u32v a, u32v b) { BY_LANE(u32v, LANES32, a[i] < b[i] ? a[i] : b[i]); }
INLINE u32v min_i32(u32v a, u32v b) { BY_LANE(u32v, LANES32, (int32_t)a[i] < (int32_t)b[i] ? a[i] : b[i]); }
INLINE u32v max_i32(u32v a, u32v b) { BY_LANE(u32v, LANES32, (int32_t)a[i] > (int32_t)b[i] ? a[i] : b[i]); }
INLINE u32v abs_i32(u32v a) { BY_LANE(u32v, LANES32, (int32_t)a[i] < 0 ? -a[i] : a[i]); }
/* The product is not rounded. */
INLINE f32v multiply_add(f32v a, f32v b, f32v c) { BY_LANE(f32v, LANES32, (float)((double)a[i] * b[i] + c[i])); }
INLINE f64v min_f64(f64v a, f64v b) { BY_LANE(f64v, LANES64, a[i] < b[i] ? a[i] : b[i]); }
INLINE f64v max_f64(f64v a, f64v b) { BY_LANE(f64v, LANES64, a[i] > b[i] ? a[i] : b[i]); }
/* For values from 0 to 2^52. */
INLINE f64v floor_f64(f64v a) { BY_LANE(f64v, LANES64, (double)(int64_t)a[i]); }

INLINE u32v look_up(const uint32_t *table, u32v index) { BY_LANE(u32v, LANES32, table[index[i]]); }
INLINE f64v load_as_doubles(const int32_t *from) { BY_LANE(f64v, LANES64, from[i]); }
INLINE u16v load_bytes(const uint8_t *from) { BY_LANE(u16v, LANES16, from[i]); }
INLINE u32v bytes_as_words(const uint8_t *from) { BY_LANE(u32v, LANES32, from[i]); }
INLINE u32v halves_as_words(const uint16_t *from) { BY_LANE(u32v, LANES32, from[i]); }
INLINE f64v widened(f32h a) { BY_LANE(f64v, LANES64, a[i]); }
INLINE f32h narrowed(f64v a) { BY_LANE(f32h, LANES64, (float)a[i]); }
INLINE f32h square_root(f32h a) { BY_LANE(f32h, LANES64, __builtin_sqrtf(a[i])); }
/* The low half of each lane, side by side. */
INLINE void store_narrow(uint16_t *to, u32v value) {
    for (int i = 0; i < LANES32; i++) to[i] = (uint16_t)value[i];
}

/* Whether any bit is set. */
INLINE int any(i32v value) { return (((u64v)value)[0] | ((u64v)value)[1]) != 0; }
/* Stores the chosen lanes side by side, and then anything, up to a vector. Returns how many. */
INLINE int store_chosen(int32_t *to, u32v value, i32v chosen) {
    int count = 0;
    for (int i = 0; i < LANES32; i++) {
        to[count] = (int32_t)value[i];
        count -= chosen[i];
    }
    return count;
}
/* Bit i says whether a comparison held in 16-bit lane i. */
INLINE uint32_t lane_bits(i16v held) {
    uint32_t bits = 0;
    for (int i = 0; i < LANES16; i++) bits |= (uint32_t)held[i] & 1u << i;
    return bits;
}
