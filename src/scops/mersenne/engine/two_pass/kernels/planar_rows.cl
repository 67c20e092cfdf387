// The row pass of a product mod 2^P - 1, in one plane: finish the forward FFT, multiply, and begin the inverse FFT.
//
// Layout     The N weighted words form a ROWS x COLUMNS complex matrix, z[r COLUMNS + c] = x[2j] + i x[2j + 1]. `data`
//            holds it once for each plane, with its columns transformed, so row k has the frequencies k + ROWS j. Rows
//            are stored in pairs: U = row k is side 0, and V = conj(row -k) is side 1. Rows 0 and ROWS / 2 are their
//            own partners, and share the memory of pair 0. A whole transform is [plane][pair][register][work-item].
// Ownership  A group owns one pair in one plane. A work-item holds POINTS points of U and the same ones of V, which
//            take the same twiddles. With d = (1 + W^K) / 4 (U - V)^2 at frequency K, the square is (U^2 - d, V^2 - d).
//            W is the root of unity of order ROWS COLUMNS.
// Twiddles   They come before the butterflies on the way forth, and include the factor W^(k c) between the passes.
//            Point j of a butterfly of stage s, whose frequency so far is f, takes W^((k + ROWS f) stride(s) j). That
//            is a root from `twiddles`, which depends on f, times a shift from `pairs`, which depends on k.
// Cost       Reads and writes `data` once, in place. The stages are a loop, or the code outgrows the instruction cache.
#include "planes.cl"
#include "rows.h"

enum { SQUARE, TRANSFORM, MULTIPLY, STORE_AND_MULTIPLY, MULTIPLY_DIFFERENCE };  // the last two have a `second` spectrum
enum { POINTS = LAST_RADIX, FIRST_ROUNDS = POINTS / FIRST_RADIX, PAIRS = ROWS / 2 + 1 };

// A pair's table has POINTS entries for each stage: the first stage's whole twiddles, the last stage's shifts, and the
// middle stages' shifts. The first two parts are COPIED to local memory, and the MIDDLE twiddles follow them there.
enum { COPIED = 2 * POINTS, PAIR_POINTS = (LAST_STAGE + 1) * POINTS };
enum { COPY_ROUNDS = (COPIED - 1) / TEAM_SIZE + 1, MIDDLE_ROUNDS = (MIDDLE + TEAM_SIZE - 1) / TEAM_SIZE };
// `twiddles` has, for each plane, the MIDDLE roots, and then the last stage's as [j / 2][work-item][j % 2].
enum { PLANE_ROOTS = MIDDLE + COLUMNS };

// In FP32 a shift is stored less 1. It is then small, so the product has little more than one rounding error.
FUNCTION Point shifted(Plane plane, Point root, Point shift) {
  if (!plane.is_real) return multiply_twiddles(plane, &root, shift), root;
  const float2 w = as_float2(root), d = as_float2(shift);
  return as_int2(w + (float2)(w.x * d.x - w.y * d.y, w.x * d.y + w.y * d.x));
}

FUNCTION local Point *local_table(Team team) { return (local Point *)own_tables(team, 0); }
FUNCTION local Twiddle *last_elements(Team team) { return (local Twiddle *)first_element(team, LAST_STAGE, thread()); }

// The last stage's twiddles differ for every work-item, which keeps them in its own elements of the exchange buffer.
FUNCTION local const Twiddle *twiddles_of(Team team, int s) {
  const uint table = 2 * OWN_TABLES_AT + (s ? COPIED + first_middle_twiddle(s, thread()) : 0);
  const uint first = s == LAST_STAGE ? padded(POINTS) * thread() : table;
  return (local Twiddle *)opaque_pointer((local Point *)team.memory + first);
}

// FP32 needs each twiddle from tables to be accurate. Mod a prime they are the powers of the first, with this `root`.
FUNCTION void make_last_twiddles(Plane plane, Team team, global const Twiddle *roots, Point root) {
  local const Twiddle *shifts = (local Twiddle *)(local_table(team) + POINTS);
  Point w[POINTS];
  if (plane.is_real) FOR(j, POINTS / 2) {
    const Twiddle two = roots[j * TEAM_SIZE];
    w[2 * j] = shifted(plane, two.xy, shifts[j].xy), w[2 * j + 1] = shifted(plane, two.zw, shifts[j].zw);
  } else {
    twiddle_powers(plane, w, shifted(plane, root, shifts->zw));
  }
  FOR(j, POINTS / 2) last_elements(team)[j] = (Twiddle)(w[2 * j], w[2 * j + 1]);
}

FUNCTION void apply_twiddles(Plane plane, Point *u, Point *v, local const Twiddle *twiddles, int n, bool back) {
  FOR(pair, POINTS / 2) if (2 * pair < n) {
    const Twiddle two = twiddles[pair];
    FOR(round, FIRST_ROUNDS) FOR(odd, 2) if (round * n < POINTS) {
      const int j = round * n + 2 * pair + odd;
      const Point w = odd ? two.zw : two.xy;
      if (!pair && !odd) centre(plane, u + j), centre(plane, v + j);
      else if (back) multiply_conjugate(plane, u + j, w), multiply_conjugate(plane, v + j, w);
      else multiply(plane, u + j, w), multiply(plane, v + j, w);
    }
  }
}

FUNCTION void do_dfts(Plane plane, Point *u, Point *v, int n, bool back) {
  FOR(round, FIRST_ROUNDS) if (round * n < POINTS) {
    dft(plane, u + round * n, n, back);
    dft(plane, v + round * n, n, back);
  }
}

FUNCTION void forward_stage(Plane plane, Point *u, Point *v, local const Twiddle *twiddles, int n) {
  apply_twiddles(plane, u, v, twiddles, n, false);
  do_dfts(plane, u, v, n, false);
}

// In the first stage the work-items are in the order of memory.
FUNCTION uint own_butterfly(int s, int round) { return s ? thread() : first_column(thread()) + TEAM_SIZE * round; }

FUNCTION void exchange_side(Point *v, Team team, int from, int to) {
  if (from == LAST_STAGE) FOR(j, POINTS / 2) last_elements(team)[j] = (Twiddle)(v[2 * j], v[2 * j + 1]);
  else FOR(round, FIRST_ROUNDS) if (round < rounds(from))
    put_points(v + round * FIRST_RADIX, team, from, own_butterfly(from, round));
  sync_stages(min(from, to));
  if (to == LAST_STAGE) FOR(j, POINTS / 2) {
    const Twiddle two = last_elements(team)[j];
    v[2 * j] = two.xy, v[2 * j + 1] = two.zw;
  } else FOR(round, FIRST_ROUNDS) if (round < rounds(to)) {
    get_points(v + round * FIRST_RADIX, team, to, own_butterfly(to, round));
  }
}

// The two sides take turns in the buffer.
FUNCTION void exchange(Point *u, Point *v, Team team, int from, int to) {
  exchange_side(u, team, from, to);
  sync_stages(min(from, to));
  exchange_side(v, team, from, to);
}

// A first stage with a smaller radix stays out of the loops. Their counters are opaque, or compilers copy a stage's
// code for each way into it.
enum { LOOP_START = FIRST_ROUNDS > 1 };

FUNCTION void exchange_in_loop(Point *u, Point *v, Team team, uint lower, bool back) {
  if ((back || !LOOP_START) && (LAST_STAGE == 1 || lower == 0)) exchange(u, v, team, back, !back);
  else if (LAST_STAGE == 2 || (LAST_STAGE > 2 && lower == 1)) exchange(u, v, team, 1 + back, 1 + !back);
  else if (LAST_STAGE == 3) exchange(u, v, team, 2 + back, 2 + !back);
}

FUNCTION void forward_stages(Plane plane, Point *u, Point *v, Team team, global const Twiddle *roots, Point root) {
  if (LOOP_START) forward_stage(plane, u, v, twiddles_of(team, 0), FIRST_RADIX), exchange(u, v, team, 0, 1);
  _Pragma("unroll 1") for (uint s = opaque_count(LOOP_START); s <= LAST_STAGE; s++) {
    if (opaque_value(s) == LAST_STAGE) make_last_twiddles(plane, team, roots, root);
    forward_stage(plane, u, v, twiddles_of(team, opaque_value(s)), POINTS);
    if (opaque_value(s) < LAST_STAGE) exchange_in_loop(u, v, team, opaque_value(s), false);
  }
}

// The last twiddles stay out of the loop. Inside, they would cost a move for every register.
FUNCTION void inverse_stages(Plane plane, Point *u, Point *v, Team team) {
  _Pragma("unroll 1") for (int s = LAST_STAGE - opaque_count(0); s >= LOOP_START; s--) {
    do_dfts(plane, u, v, POINTS, true);
    if (!LOOP_START && opaque_value(s) == 0) break;
    apply_twiddles(plane, u, v, twiddles_of(team, opaque_value(s)), POINTS, true);
    exchange_in_loop(u, v, team, opaque_value(s) - 1, true);
  }
  if (LOOP_START) do_dfts(plane, u, v, FIRST_RADIX, true);
  apply_twiddles(plane, u, v, twiddles_of(team, 0), FIRST_RADIX, true);
}

// A spectrum passes through the cache once, and should not push `data` out of it.
FUNCTION int4 load_streamed(global const int4 *from) {
  return as_int4(load_hinted((global const ulong2 *)from, CACHE_DROP));
}

// The spectra are this work-item's parts. `root` is W^K for its first frequency.
FUNCTION void do_pointwise(Plane plane, Point *u, Point *v, Point root, int job, global int4 *spectrum,
                           global int4 *second) {
  Point couplings[POINTS / 4];
  find_couplings(plane, couplings, root);
  FOR(first, POINTS / 4) FOR(quarter, 4) {
    const int j = first + POINTS / 4 * quarter;
    if (job == TRANSFORM) spectrum[TEAM_SIZE * j] = (int4)(u[j], v[j]);
    if (job == STORE_AND_MULTIPLY) second[TEAM_SIZE * j] = (int4)(u[j], v[j]);
    if (job == SQUARE) square_pair(plane, u + j, v + j, couplings[first]);
    if (job >= MULTIPLY) {
      const int4 other = load_streamed(spectrum + TEAM_SIZE * j);
      Point a = other.xy, b = other.zw;
      if (job == MULTIPLY_DIFFERENCE) {
        const int4 subtracted = load_streamed(second + TEAM_SIZE * j);
        subtract(plane, &a, subtracted.xy), subtract(plane, &b, subtracted.zw);
      }
      multiply_pair(plane, u + j, v + j, a, b, couplings[first]);
    }
    couplings[first] = times_minus_i(plane, couplings[first]);
  }
}

// The number of the work that group g does, as [plane][pair]. The FP32 groups are the quickest, so they come last and
// even out the end. LEADING_GROUPS of them come first instead, so that they do not make a last wave of their own.
FUNCTION uint work_of(uint g) {
  if (!LEADING_GROUPS || g >= REAL * PAIRS + LEADING_GROUPS) return g;
  return g < LEADING_GROUPS ? REAL * PAIRS + g : g - LEADING_GROUPS;
}

// Pair ROWS / 2 wraps round to pair 0.
FUNCTION uint first_offset(uint plane, uint pair) { return plane * ROWS * COLUMNS + pair_offset(pair); }

// Asks the cache for the rows of the group that will follow this one on its compute unit.
FUNCTION void prefetch_later_pair(global ulong2 *data) {
  const uint later = work_of(get_group_id(0) + GROUPS_AHEAD);
  if (!GROUPS_AHEAD || later >= 3 * PAIRS) return;
  const uint start = first_offset(later / PAIRS, later % PAIRS) + line_offset(thread());
  global const Point *first = (global Point *)data + start;
  FOR(j, (LINES - 1) / TEAM_SIZE + 1) prefetch_line(first + line_offset(TEAM_SIZE * j));
}

#define ROW_PARAMETERS \
  global ulong2 *data, global cx *spectrum, global const Twiddle *pairs, global const Twiddle *twiddles, \
  local Twiddle *memory
#define ROW_ARGUMENTS data, spectrum, pairs, twiddles, memory

FUNCTION void process_pair(Plane plane, ROW_PARAMETERS, global cx *second, int job) {
  const Team team = team_at(memory, twiddles, 0);
  const uint t = thread(), group = work_of(get_group_id(0)), pair = group - plane.number * PAIRS;
  global const Point *shifts = (global const Point *)pairs + group * PAIR_POINTS;
  global const Point *roots = (global const Point *)twiddles + plane.number * PLANE_ROOTS;
  global const Twiddle *last_roots = (global const Twiddle *)(roots + MIDDLE) + t;

  // The tables are asked for before the rows and used after them, so that all loads overlap.
  Point copied[COPY_ROUNDS], middle_roots[MIDDLE_ROUNDS + 1], middle_shifts[MIDDLE_ROUNDS + 1];
  FOR(round, COPY_ROUNDS) copied[round] = shifts[(t + TEAM_SIZE * round) % COPIED];
  FOR(round, MIDDLE_ROUNDS) {
    const uint n = min(t + TEAM_SIZE * round, (uint)MIDDLE - 1);
    middle_roots[round] = roots[n], middle_shifts[round] = shifts[COPIED + middle_shift(n)];
  }
  const Point last_root = last_roots->zw;

  await_previous_kernel();
  const bool is_first = pair == 0, is_last = pair == PAIRS - 1;
  global Point *first = (global Point *)data + (first_offset(plane.number, pair) + thread_offset(t));
  global const Point *u_from = first + (is_last ? SIDE_OFFSET : 0), *v_from = first + (is_first ? 0 : SIDE_OFFSET);
  Point u[POINTS], v[POINTS];
  FOR(j, POINTS) {
    u[j] = load_int2_hinted(u_from + register_offset(j), HINT);
    v[j] = load_int2_hinted(v_from + register_offset(j), HINT);
  }
  FOR(round, COPY_ROUNDS) if (t + TEAM_SIZE * round < COPIED) local_table(team)[t + TEAM_SIZE * round] = copied[round];
  FOR(round, MIDDLE_ROUNDS) if (t + TEAM_SIZE * round < MIDDLE)
    local_table(team)[COPIED + t + TEAM_SIZE * round] = shifted(plane, middle_roots[round], middle_shifts[round]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (is_first) FOR(j, POINTS) v[j] = conjugate(plane, v[j]);
  if (is_last) FOR(j, POINTS) u[j] = conjugate(plane, u[j]);

  forward_stages(plane, u, v, team, last_roots, last_root);
  prefetch_later_pair(data);
  const uint own = group * COLUMNS + t;
  do_pointwise(plane, u, v, last_elements(team)->zw, job, (global int4 *)spectrum + own, (global int4 *)second + own);
  if (job == TRANSFORM) return;
  inverse_stages(plane, u, v, team);

  first = (global Point *)data + opaque_value(first_offset(plane.number, pair) + thread_offset(t));
  if (!is_last) FOR(j, POINTS) store_int2_hinted(first + register_offset(j), u[j], HINT);
  if (!is_first) FOR(j, POINTS) store_int2_hinted(first + SIDE_OFFSET + register_offset(j), v[j], HINT);
}

FUNCTION void walk_pairs(ROW_PARAMETERS, global cx *second, int job) {
  const uint number = work_of(get_group_id(0)) / PAIRS;
  if (number == REAL) process_pair(real_plane(), ROW_ARGUMENTS, second, job);
  else process_pair(prime_plane(number), ROW_ARGUMENTS, second, job);
}
