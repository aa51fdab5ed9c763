/* Prints the nanoseconds that one vector operation takes when the processor does nothing else. */

#include <stdio.h>
#include <time.h>

#include "vector.h"

int main(void) {
    enum { ROUNDS = 4000000, SUMS = 12 };
    u32v sums[SUMS] = {{0}};
    u16v samples = all16(3);
    clock_t started = clock();
    for (int round = 0; round < ROUNDS; round++)
        UNROLLED for (int n = 0; n < SUMS; n++) {
            __asm__ volatile("" : "+v"(samples)); /* or the product would be worked out once */
            sums[n] = dot(sums[n], samples, samples);
        }
    for (int n = 0; n < SUMS; n++) __asm__ volatile("" : : "v"(sums[n]));
    printf("%f\n", (double)(clock() - started) / CLOCKS_PER_SEC * 1e9 / (2.0 * ROUNDS * SUMS));
}
