/* One library: every kernel, for the instruction set that a FOR_ macro names, or else in plain C. */

#include "adm.c"
#include "cambi.c"
#include "motion.c"
#include "vif.c"

#if BYTES == 16 && defined(__x86_64__)
#include <cpuid.h>

/* The widest vectors that both the processor and the system support, in bytes. */
EXPORT int widest_vectors(void) {
    unsigned a, b, c, d, saved, basics = bit_OSXSAVE | bit_FMA | bit_POPCNT;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 16;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    unsigned avx2 = bit_AVX2 | bit_BMI | bit_BMI2, avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    if ((saved & 0x06) != 0x06 || (b & avx2) != avx2) return 16;
    return (saved & 0xe0) == 0xe0 && (b & avx512) == avx512 ? 64 : 32;
}
#endif

#if defined(_WIN32) && !__STDC_HOSTED__
/* With no C runtime, Windows still wants an entry point, and no stack frame over 4 KB. */
int _fltused;
int DllMainCRTStartup(void) { return 1; }
#endif
