// Reads an array once and does nothing with it: the least that a kernel which uses all of it must take.
//
// Layout     array has at least WORDS words for each work-item, of any type.
// Ownership  A group reads one run of it. On a card neighbours read neighbouring words; on a CPU, whose core reads
//            ahead, each work-item has a run of its own. The store, which keeps the loads alive, never happens.
// Defines    WORDS, GROUP, IS_CPU.
// Cost       4 * WORDS bytes for each work-item: bound by memory, or by a cache that holds the array.
#include "scops.h"

SCALAR_KERNEL void read_once(global const void *array, global uint *out, uint zero) {
#if IS_CPU
  global const uint8 *run = (global const uint8 *)array + get_global_id(0) * (WORDS / 8);
  uint8 all = 0;
  FOR(part, WORDS / 8) all ^= run[part];
  const uint4 folded = all.lo ^ all.hi;
  const uint kept = folded.x ^ folded.y ^ folded.z ^ folded.w;
#else
  global const uint *words = (global const uint *)array + get_group_id(0) * GROUP * WORDS + get_local_id(0);
  uint kept = 0;
  FOR(word, WORDS) kept ^= words[word * GROUP];
#endif
  if (kept & zero) *out = kept;
}
