/* What Python hands to a kernel. library.py has the other side. */
#pragma once

#include "vector.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

/* Python lays out the same structs by hand, so a change to one must be made on both sides. */
#define ASSERT_OFFSET(type, field, bytes) \
    _Static_assert(offsetof(type, field) == (bytes), "Python has " #type "." #field " at another offset")
#define ASSERT_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), "Python gives " #type " another size")
#define PADDED(bytes, alignment) (((bytes) + ((alignment) - 1)) / (alignment) * (alignment))
enum { POINTER = sizeof(void *) };

enum { LEAST_SIDE = 33 };
/* Wide samples take two bytes. most(depth, LEAST_WIDE_DEPTH) lets a compiler drop the code for one. */
enum { BYTE_DEPTH = 8, LEAST_WIDE_DEPTH = BYTE_DEPTH + 1, MOST_DEPTH = 16 };

enum {
    CACHE_LINE = 64,
    SCRATCH_ALIGNMENT = 64, /* Python's _ALIGNMENT */
    SCRATCH_GAP = 64,       /* after each part, for the address sanitizer to watch */
    ROW_PADDING = 2,        /* vectors after each row of a plane of our own */
};
_Static_assert(SCRATCH_ALIGNMENT % BYTES == 0, "scratch is used as aligned vectors");
_Static_assert((int)LEAST_SIDE >= LANES16, "a frame's rows have no padding, so each must hold a whole vector");

/* A luma plane has at least LEAST_SIDE each way. */
typedef struct {
    const uint8_t *samples;
    ptrdiff_t stride; /* in bytes */
} Plane;
ASSERT_OFFSET(Plane, samples, 0);
ASSERT_OFFSET(Plane, stride, POINTER);
ASSERT_SIZE(Plane, 2 * POINTER);

/* One kernel's work on one frame.
 *
 * A kernel allocates nothing and keeps nothing, so any number of threads can run it. It returns the
 * bytes of scratch that it needs, and does no more than that if `scratch` is null.
 */
typedef struct {
    int32_t width, height, depth;
    int32_t plane_count, option_count;
    const Plane *planes;   /* the reference, if it is needed, and then each encode */
    const void *options;   /* an array; all its sets of options share what work they can */
    uint8_t *scratch;      /* aligned to SCRATCH_ALIGNMENT */
    void *sums;            /* zeros, to which the kernel adds */
} Job;
ASSERT_OFFSET(Job, width, 0);
ASSERT_OFFSET(Job, height, 4);
ASSERT_OFFSET(Job, depth, 8);
ASSERT_OFFSET(Job, plane_count, 12);
ASSERT_OFFSET(Job, option_count, 16);
ASSERT_OFFSET(Job, planes, PADDED(20, POINTER));
ASSERT_OFFSET(Job, options, offsetof(Job, planes) + POINTER);
ASSERT_OFFSET(Job, scratch, offsetof(Job, options) + POINTER);
ASSERT_OFFSET(Job, sums, offsetof(Job, scratch) + POINTER);
ASSERT_SIZE(Job, offsetof(Job, sums) + POINTER);

/* The part of a job's scratch that has been given out. */
typedef struct {
    uint8_t *start;
    size_t used;
} Scratch;

INLINE void *take(Scratch *scratch, size_t bytes) {
    uint8_t *part = scratch->start ? scratch->start + scratch->used : NULL;
    size_t with_gap = PADDED(bytes + SCRATCH_GAP, SCRATCH_ALIGNMENT);
    if (part) {
        ASAN_POISON_MEMORY_REGION(part, with_gap);
        ASAN_UNPOISON_MEMORY_REGION(part, bytes);
    }
    scratch->used += with_gap;
    return part;
}

/* A plane of our own, whose rows have room for a vector past their end. */
INLINE Plane take_plane(Scratch *scratch, int width, int height) {
    ptrdiff_t stride = (vectors_for(width, LANES16) + ROW_PADDING) * BYTES;
    return (Plane){take(scratch, (size_t)stride * height), stride};
}

INLINE uint16_t *row_of(Plane plane, int y) { return (uint16_t *)(plane.samples + y * plane.stride); }

INLINE u16v load_samples(const void *row, int x, int is_8_bit) {
    return is_8_bit ? load_bytes((const uint8_t *)row + x) : load((const uint16_t *)row + x);
}
INLINE u32v load_words(const void *row, int x, int is_8_bit) {
    return is_8_bit ? bytes_as_words((const uint8_t *)row + x) : halves_as_words((const uint16_t *)row + x);
}
INLINE uint16_t sample_at(const void *row, int x, int is_8_bit) {
    return is_8_bit ? ((const uint8_t *)row)[x] : ((const uint16_t *)row)[x];
}
INLINE const void *samples_of(Plane plane, int y) { return plane.samples + y * plane.stride; }

/* For short pieces of rows, which a processor does not see coming. */
INLINE void prefetch(const void *row, int from, int to, int is_8_bit) {
    enum { TO_READ = 0, INTO_SECOND_LEVEL = 2 };
    for (int at = from << !is_8_bit; at < to << !is_8_bit; at += CACHE_LINE)
        __builtin_prefetch((const char *)row + at, TO_READ, INTO_SECOND_LEVEL);
}

/* Copies columns `from` to `to` as 16 bits, and reads no others. */
INLINE void copy_samples(uint16_t *line, const void *row, int from, int to, int is_8_bit) {
    if (to - from < LANES16) {
        for (int x = from; x < to; x++) line[x - from] = sample_at(row, x, is_8_bit);
        return;
    }
    for (int x = from; x < to - LANES16; x += LANES16) store(line + x - from, load_samples(row, x, is_8_bit));
    store(line + to - LANES16 - from, load_samples(row, to - LANES16, is_8_bit));
}

/* dot() takes signed lanes, so an unsigned one goes in as CENTRE less, and the sum is put right. */
enum { CENTRE = 1 << (HALF_BITS - 1) };
INLINE u16v centred(u16v value) { return value ^ CENTRE; }
INLINE u16v two_weights(int first, int second) { return (u16v)all32((uint16_t)first | (uint32_t)second << HALF_BITS); }
