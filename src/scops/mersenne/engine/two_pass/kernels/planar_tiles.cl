// FFTs down a tile of TILE_COLUMNS columns, one plane after another, with the interface that boundaries.cl lists.
//
// Layout     planar_rows.cl describes `data`. A butterfly of the last stage yields the rows f + j ROWS / LAST_RADIX.
//            Those of its lower half are the U of a pair, and the conjugates of the others are the V of another.
//            `twiddles` has, for each plane and each stage but the last, [j / 2][butterfly % stride][j % 2]. They come
//            after the butterflies on the way forth. Those of stage 0 include the weight of the work-item's first row,
//            so that stage has a second table for the way back.
// Ownership  Team g owns a run of tiles. From one step to the next, each of its columns moves one to the right.
// Order      A tile goes back in the planes 0, 1 and REAL, and forth in REAL, 0 and 1. Each plane is loaded into the
//            registers `ahead` while the one before it in this order is transformed.
#include "planes.cl"

enum { FIRST_ODD = 1 };  // for words.cl: neighbouring work-items hold neighbouring rows
FUNCTION bool takes_part(int s) { return true; }

#include "words.cl"

enum { HALF = LAST_RADIX / 2, LAST_POINTS = LAST_ROUNDS * LAST_RADIX, PREFETCHES_STASH = false };

// Where the points of a butterfly of the last stage lie in a column, in bytes: from `lower` upwards, the one in the
// middle, and then downwards to `upper`. The butterfly of frequency 0 is its own mirror image, one rank further.
typedef struct { uint lower, middle, upper; } Offsets;

FUNCTION uint in_bytes(uint points) { return opaque_value(points * sizeof(Point)); }
FUNCTION Offsets offsets_of(uint butterfly) {
  const uint f = frequency_of(butterfly), mirror = butterfly_with(LENGTH / LAST_RADIX - f);
  const uint upper = SIDE_OFFSET + (f ? butterfly_offset(mirror) : RANK_OFFSET);
  const uint middle = f ? upper + (HALF - 1) * RANK_OFFSET : SIDE_OFFSET;
  const Offsets offsets = {in_bytes(butterfly_offset(butterfly)), in_bytes(middle), in_bytes(upper)};
  return offsets;
}

// `tile` is the column_offset of this work-item's column, in bytes.
FUNCTION global Point *point_of(global ulong2 *data, uint plane, uint tile, Offsets offsets, int j) {
  global char *column = (global char *)data + (plane * (uint)sizeof(Point) * ROWS * COLUMNS + tile);
  if (j == HALF) return (global Point *)(column + offsets.middle);
  if (j < HALF) return (global Point *)(column + offsets.lower) + j * RANK_OFFSET;
  return (global Point *)(column + offsets.upper) + (LAST_RADIX - 1 - j) * RANK_OFFSET;
}

// What a work-item keeps in registers from one plane or tile to the next. Until the last plane of a tile has been
// weighted, `ahead` holds the low halves of its digits instead, since registers are short.
typedef struct {
  Point ahead[LAST_POINTS];
  Offsets offsets[LAST_ROUNDS];
} Lookahead;

#define TILE_PARAMETERS global ulong2 *data, global const Twiddle *weights, Team team, Lookahead *own
#define TILE_ARGUMENTS data, weights, team, own
#define KERNEL_TILE_PARAMETERS \
  global ulong2 *data, global const Twiddle *twiddles, global const Twiddle *weights, local Twiddle *memory
#define DECLARE_TILE_STATE \
  const Team team = team_at(memory, twiddles, 0); \
  Lookahead own[1]

FUNCTION void load_ahead(uint plane, uint tile, TILE_PARAMETERS) {
  FOR(round, LAST_ROUNDS) if (has_butterfly(LAST_STAGE, round)) FOR(j, LAST_RADIX)
    own->ahead[round * LAST_RADIX + j] = load_int2_hinted(point_of(data, plane, tile, own->offsets[round], j), HINT);
}

FUNCTION void prepare_tiles(uint run, uint step, bool will_read, TILE_PARAMETERS) {
  FOR(round, LAST_ROUNDS) own->offsets[round] = offsets_of(butterfly_of(LAST_STAGE, round));
  FOR(j, LAST_POINTS) own->ahead[j] = 0;
  if (!will_read) copy_weights(team, weights, column_of(run, step));
  await_first_turn(team);
  if (will_read) load_ahead(0, in_bytes(column_offset(column_of(run, step))), TILE_ARGUMENTS);
  await_tables(team);
}

FUNCTION int table_start(int s, bool back) { return back && s == 0 ? BACK_TWIDDLES : first_twiddle(s); }
// Whether a stage's twiddles are in local memory, which has whole tables.
FUNCTION bool is_local(Plane plane, int s, bool back) {
  return (plane.is_real ? REAL : 1) * PLANE_TWIDDLES + table_start(s, back) < TWIDDLES;
}

FUNCTION void load_twiddles(Point *w, Plane plane, Team team, int s, uint butterfly, bool back) {
  const uint of_thread = plane.number * PLANE_TWIDDLES + butterfly % stride(s);
  const bool is_copied = is_local(plane, s, back);
  FOR(j, (MOST_RADIX + 1) / 2) if (2 * j < radix(s)) {
    const int entry = table_start(s, back) + j * stride(s);
    const Twiddle two = is_copied ? twiddle(team, of_thread, entry) : (team.twiddles + of_thread)[entry];
    w[2 * j] = two.xy, w[2 * j + 1] = two.zw;
  }
}

FUNCTION void do_butterfly(Plane plane, Point *v, const Point *w, int s, bool back) {
  if (!back) dft(plane, v, radix(s), false);
  if (s == 0) multiply_real(plane, v, w[0]);
  else centre(plane, v);
  FOR(j, MOST_RADIX) if (j && j < radix(s)) {
    if (back) multiply_conjugate(plane, v + j, w[j]);
    else multiply(plane, v + j, w[j]);
  }
  if (back) dft(plane, v, radix(s), true);
}

FUNCTION void do_middle_stage(Plane plane, Team team, int s, bool back) {
  Point v[MOST_RADIX], w[MOST_RADIX + 1];
  const bool is_copied = is_local(plane, s, back);
  if (!is_copied) load_twiddles(w, plane, team, s, butterfly_of(s, 0), back);  // the barrier hides their latency
  sync_stages(back ? s : s - 1);
  FOR(round, MOST_ROUNDS) if (has_butterfly(s, round)) {
    get_points(v, team, s, butterfly_of(s, round));
    if (round ? sharers(s) % stride(s) : is_copied) load_twiddles(w, plane, team, s, butterfly_of(s, round), back);
    do_butterfly(plane, v, w, s, back);
    put_points(v, team, s, butterfly_of(s, round));
  }
}

// From `ahead` to the FIRST_RADIX points in v.
FUNCTION void inverse_plane(Plane plane, Point *v, uint tile, bool is_product, TILE_PARAMETERS) {
  Point *u = own->ahead, w[MOST_RADIX + 1];
  FOR(j, LAST_POINTS) {
    if (j % LAST_RADIX >= HALF) u[j] = conjugate(plane, u[j]);
    if (!is_product) centre(plane, u + j);  // only the row pass leaves its points reduced
  }
  FOR(round, LAST_ROUNDS) if (has_butterfly(LAST_STAGE, round)) dft(plane, u + round * LAST_RADIX, LAST_RADIX, true);
  FOR(round, LAST_ROUNDS) if (has_butterfly(LAST_STAGE, round))
    put_points(u + round * LAST_RADIX, team, LAST_STAGE, butterfly_of(LAST_STAGE, round));
  FOR(j, LAST_POINTS) u[j] = 0;  // or the registers of idle work-items stay in use
  if (!plane.is_real) load_ahead(plane.number + 1, tile, TILE_ARGUMENTS);
  if (LAST_STAGE > 2) do_middle_stage(plane, team, 2, true);
  if (LAST_STAGE > 1) do_middle_stage(plane, team, 1, true);
  if (!is_local(plane, 0, true)) load_twiddles(w, plane, team, 0, butterfly_of(0, 0), true);
  if (plane.is_real) await_copies();  // of the weights
  barrier(CLK_LOCAL_MEM_FENCE);
  get_points(v, team, 0, butterfly_of(0, 0));
  if (!plane.is_real) barrier(CLK_LOCAL_MEM_FENCE);  // the next plane may enter the buffer
  if (is_local(plane, 0, true)) load_twiddles(w, plane, team, 0, butterfly_of(0, 0), true);
  do_butterfly(plane, v, w, 0, true);
}

// The first plane of this tile must be in `ahead`.
FUNCTION void inverse_tile(cx *v, uint column, bool is_product, bool more, TILE_PARAMETERS) {
  copy_weights(team, weights, column);
  const uint tile = in_bytes(column_offset(column));
  Point u[MOST_RADIX];
  FOR(i, FIRST_RADIX) u[i] = 0;
  FOR_PRIMES(number) {
    FOR(i, FIRST_RADIX) v[i].in[0] = u[i];
    inverse_plane(prime_plane(number), u, tile, is_product, TILE_ARGUMENTS);
  }
  FOR(i, FIRST_RADIX) v[i].in[1] = u[i];
  inverse_plane(real_plane(), u, tile, is_product, TILE_ARGUMENTS);
  FOR(i, FIRST_RADIX) v[i].in[REAL] = u[i];
}

// With `more`, the last plane also starts to load the next tile.
FUNCTION void forward_plane(Plane plane, const int2 *tops, const Words *words, uint tile, bool wanted, bool more,
                            TILE_PARAMETERS) {
  Point v[MOST_RADIX], w[MOST_RADIX + 1];
  load_twiddles(w, plane, team, 0, butterfly_of(0, 0), false);
  FOR(i, FIRST_RADIX) v[i] = weigh(plane, own->ahead[i], tops[i], words, i);
  if (more && plane.number == 1) load_ahead(0, tile + column_offset(1) * sizeof(Point), TILE_ARGUMENTS);
  do_butterfly(plane, v, w, 0, false);
  if (!plane.is_real) barrier(CLK_LOCAL_MEM_FENCE);  // the plane before has left the buffer
  put_points(v, team, 0, butterfly_of(0, 0));
  if (LAST_STAGE > 1) do_middle_stage(plane, team, 1, false);
  if (LAST_STAGE > 2) do_middle_stage(plane, team, 2, false);
  sync_stages(LAST_STAGE - 1);
  FOR(round, LAST_ROUNDS) if (has_butterfly(LAST_STAGE, round) && wanted) {
    get_points(v, team, LAST_STAGE, butterfly_of(LAST_STAGE, round));
    dft(plane, v, LAST_RADIX, false);
    FOR(j, HALF) v[HALF + j] = conjugate(plane, v[HALF + j]);
    FOR(j, LAST_RADIX) store_int2_hinted(point_of(data, plane.number, tile, own->offsets[round], j), v[j], HINT);
  }
}

FUNCTION void forward_digits(const Digit2 *digits, const Words *words, uint column, bool wanted, bool more,
                             bool releases, TILE_PARAMETERS) {
  const uint tile = in_bytes(column_offset(column));
  int2 tops[FIRST_RADIX];
  FOR(j, LAST_POINTS) own->ahead[j] = 0;
  FOR(i, FIRST_RADIX) double_unless_wrapped(own->ahead + i, tops + i, digits[i], words, i);
  forward_plane(real_plane(), tops, words, tile, wanted, more, TILE_ARGUMENTS);
  FOR_PRIMES(number) forward_plane(prime_plane(number), tops, words, tile, wanted, more, TILE_ARGUMENTS);
}

// The two digits of a point take the memory of its first two planes.
FUNCTION global long *stash_of(global ulong2 *data, uint column, int i) {
  const uint n = opaque_value(row_number());
  return (global long *)data + (column_offset(column) + stash_offset(n, i));
}

// No forward transform follows, so this starts to load the next tile.
FUNCTION void store_stash(const Digit2 *digits, uint column, TILE_PARAMETERS) {
  if (RUN > 1) load_ahead(0, in_bytes(column_offset(column + 1)), TILE_ARGUMENTS);
  FOR(i, FIRST_RADIX) {
    global long *stash = stash_of(data, column, i);
    stash[0] = digits[i].x, stash[ROWS * COLUMNS] = digits[i].y;
  }
}

// The work-items of a row share out its lines.
FUNCTION void prefetch_stash(uint column, TILE_PARAMETERS) {
  if (STREAMS) FOR(round, (2 * FIRST_RADIX - 1) / LANES + 1) {
    const uint line = min(opaque_value(thread()) % LANES + LANES * round, 2u * FIRST_RADIX - 1);
    prefetch_line(stash_of(data, column, line / 2) + line % 2 * ROWS * COLUMNS);
  }
}

// It also brings in the tile's weights.
FUNCTION void load_stash(Digit2 *digits, bool prefetched, uint column, TILE_PARAMETERS) {
  copy_weights(team, weights, column);
  FOR(i, FIRST_RADIX) {
    global const long *stash = stash_of(data, column, i);
    digits[i] = (Digit2)(stash[0], stash[ROWS * COLUMNS]);
  }
  await_tables(team);
}
