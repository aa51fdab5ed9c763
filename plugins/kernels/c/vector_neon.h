/* The vector primitives for 64-bit Arm. */
#pragma once

#include <arm_neon.h>

_Static_assert(sizeof(u32v) == sizeof(uint32x4_t), "a vector is one NEON register");

INLINE u16v in_register(u16v value) { return value; }
INLINE u32v dot(u32v sum, u16v a, u16v b) {
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b;
    int32x4_t first = vmlal_s16((int32x4_t)sum, vmovn_s32(x), vmovn_s32(y));
    return (u32v)vmlal_s16(first, vshrn_n_s32(x, HALF_BITS), vshrn_n_s32(y, HALF_BITS));
}
INLINE u16v multiply_high(u16v a, u16v b) {
    uint16x8_t x = (uint16x8_t)a, y = (uint16x8_t)b;
    return (u16v)vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(x), vget_low_u16(y)), (uint16x8_t)vmull_high_u16(x, y));
}
INLINE u64v multiply_even(u32v a, u32v b) { return (u64v)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b)); }
INLINE u64v multiply_even_signed(u32v a, u32v b) {
    return (u64v)vmull_s32(vmovn_s64((int64x2_t)a), vmovn_s64((int64x2_t)b));
}

INLINE u16v low_halves(u32v a, u32v b) { return (u16v)vtrn1q_u16((uint16x8_t)a, (uint16x8_t)b); }
INLINE u16v high_halves(u32v a, u32v b) { return (u16v)vtrn2q_u16((uint16x8_t)a, (uint16x8_t)b); }
INLINE u32v merge_lanes(u64v even, u64v odd) {
    return (u32v)vbslq_u64(vdupq_n_u64(LOW_WORD), (uint64x2_t)even, (uint64x2_t)odd);
}

INLINE u16v min_u16(u16v a, u16v b) { return (u16v)vminq_u16((uint16x8_t)a, (uint16x8_t)b); }
INLINE u16v max_u16(u16v a, u16v b) { return (u16v)vmaxq_u16((uint16x8_t)a, (uint16x8_t)b); }
INLINE u32v min_u32(u32v a, u32v b) { return (u32v)vminq_u32((uint32x4_t)a, (uint32x4_t)b); }
INLINE u32v min_i32(u32v a, u32v b) { return (u32v)vminq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE u32v max_i32(u32v a, u32v b) { return (u32v)vmaxq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE u32v abs_i32(u32v a) { return (u32v)vabsq_s32((int32x4_t)a); }
INLINE f32v multiply_add(f32v a, f32v b, f32v c) { return (f32v)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b); }
INLINE f64v min_f64(f64v a, f64v b) { return (f64v)vminq_f64((float64x2_t)a, (float64x2_t)b); }
INLINE f64v max_f64(f64v a, f64v b) { return (f64v)vmaxq_f64((float64x2_t)a, (float64x2_t)b); }
INLINE f64v floor_f64(f64v a) { return (f64v)vrndmq_f64((float64x2_t)a); }

INLINE u32v look_up(const uint32_t *table, u32v index) {
    return (u32v){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}
INLINE f64v load_as_doubles(const int32_t *from) { return (f64v)vcvtq_f64_s64(vmovl_s32(vld1_s32(from))); }
INLINE u16v load_bytes(const uint8_t *from) { return (u16v)vmovl_u8(vld1_u8(from)); }
INLINE u32v bytes_as_words(const uint8_t *from) {
    uint32_t four;
    __builtin_memcpy(&four, from, sizeof four);
    return (u32v)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}
INLINE u32v halves_as_words(const uint16_t *from) { return (u32v)vmovl_u16(vld1_u16(from)); }
INLINE f64v widened(f32h a) { return (f64v)vcvt_f64_f32((float32x2_t)a); }
INLINE f32h narrowed(f64v a) { return (f32h)vcvt_f32_f64((float64x2_t)a); }
INLINE f32h square_root(f32h a) { return (f32h)vsqrt_f32((float32x2_t)a); }
INLINE void store_narrow(uint16_t *to, u32v value) { vst1_u16(to, vmovn_u32((uint32x4_t)value)); }

INLINE int any(i32v value) { return vmaxvq_u32((uint32x4_t)value) != 0; }
INLINE int store_chosen(int32_t *to, u32v value, i32v chosen) {
    /* One sum gives a bit for each chosen lane, and above those bits their count. */
    enum { CHOICES = 1 << LANES32, COUNTED = CHOICES };
    /* Lane n is bytes 4n to 4n + 3. */
    enum { FOUR_IN_EACH_BYTE = 0x04040404, BYTES_OF_FIRST_LANE = 0x03020100 };
    static const uint32_t places[CHOICES][LANES32] = {
        {0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
    };
    uint32_t lanes = vaddvq_u32((uint32x4_t)(chosen & (i32v){COUNTED | 1, COUNTED | 2, COUNTED | 4, COUNTED | 8}));
    u32v bytes = (u32v)vld1q_u32(places[lanes & (CHOICES - 1)]) * FOUR_IN_EACH_BYTE + BYTES_OF_FIRST_LANE;
    vst1q_s32(to, (int32x4_t)vqtbl1q_u8((uint8x16_t)value, (uint8x16_t)bytes));
    return (int)(lanes >> LANES32);
}
INLINE uint32_t lane_bits(i16v held) { return vaddvq_u16((uint16x8_t)((u16v)held & (u16v){1, 2, 4, 8, 16, 32, 64, 128})); }
