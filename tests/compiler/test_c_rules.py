"""C that is not C++ is translated, and gives what a real OpenCL driver gives."""

import numpy as np


def test_designated_initialisers_fill_the_same_members(agree):
    agree(
        """
        const int a = in[3];
        int sparse[] = {[4] = a, 7, [1] = 2.9, [4] = a << 33}; PUT(sizeof sparse);
        for (int i = 0; i < 6; i++) PUT(sparse[i]);
        Shape shape = {.corners[1].y = a, .colour = (float2)(a, 2), 0.5, .corners[0] = {.y = 8, .x = -a}};
        PUT(shape.corners[0].x); PUT(shape.corners[0].y); PUT(shape.corners[1].x); PUT(shape.corners[1].y);
        PUT2(shape.colour); PUT(shape.new);
        Point flat[3] = {[1] = a, 2, 3}; PUT(flat[0].y); PUT(flat[1].x); PUT(flat[1].y); PUT(flat[2].x);
        PUT(((Bits){.f = a}).u); Bits bits[2] = {[1].f = 2}, one = {.f = a}; PUT(bits[1].u); PUT(one.u);
        PUT(TABLE[in[2]].y); PUT(TABLE[in[0]].x); PUT(sum((Point){.y = a}));
        struct { char text[4]; int n; } named[2] = {[0] = "abc", a, [1].n = 5}; PUT(named[0].n); PUT(named[1].n);
        """,
        """
        typedef struct { int x, y; } Point;
        typedef struct { Point corners[2]; float2 colour; double new; } Shape;
        typedef union { uint u; float f; } Bits;
        constant Point TABLE[] = {[2] = {.y = 5}};
        int sum(Point p) { return p.x + 10 * p.y; }
        """,
    )


def test_compound_literals_are_objects_that_can_be_indexed_and_assigned_to(agree):
    agree(
        """
        for (int i = 0; i < 2; i++) PUT((short[3]){[1] = in[i + 6]}[i]);
        PUT((int[]){in[1], 2.5}[in[1]]); PUT((Point){1, in[9]}.y); PUT(++(Point){in[4], 5}.x);
        """,
        "typedef struct { int x, y; } Point;",
    )


def test_jumps_may_pass_initialisers_and_a_loops_body_may_hide_its_variable(agree):
    agree(
        """
        for (int i = 0; i < 3; i++) {
          switch (in[i]) {
            case 0: PUT(0); const int size = 2, twice = 2 * in[4], pair[2] = {twice, 3}; int room[size];
              room[1] = pair[0]; PUT(room[1] + pair[1]); break;
            case 1: PUT(1); float2 v = (float2)(i, 2); PUT2(v);
            default: v = 5; PUT2(v);
          }
          if (in[i] == 1) goto next;
          long square = i * i, *p = &square; PUT(*p);
          next: PUT(-1);
        }
        for (int i = 0; i < 2; i++) { int i = 7; PUT(i); }
        """
    )


def test_a_pointer_may_lose_const_a_string_may_fill_its_array_and_a_member_may_be_named_like_a_type(agree):
    agree(
        r"""
        const int pair[2] = {in[4], 5}; volatile int kept = in[6]; global int *plain = in;
        PUT(first(pair)); PUT(first(&kept)); PUT(plain[7]);
        char braced[2] = {"x" "y"}, rows[2][2] = {"ab", "c"}; struct { uchar text[2]; int n; } s = {"\xfe\n", 9};
        PUT(DIGITS[in[3]]); PUT(sizeof DIGITS); PUT(braced[in[1]]); PUT(rows[0][in[1]]); PUT(rows[1][in[1]]);
        PUT(s.text[in[0]]); PUT(s.text[in[1]]); PUT(s.n);
        Ray ray = {0.5, in[2], 0, 3}; PUT(ray.real + ray.far + ray.last);
        """,
        """
        int first(int *p) { return *p; }
        constant char DIGITS[4] = "0123";
        typedef float real;
        typedef struct { float real; const real far, *next; real last; } Ray;
        """,
    )


def test_enums_bools_and_volatile_vectors_are_updated_in_place(agree):
    agree(
        """
        Flag flag = in[1]; flag |= HIGH; PUT(flag); Flag old = flag++; PUT(old); PUT(--flag);
        flag <<= in[33]; PUT(flag); flag -= 11; flag /= 2; PUT(flag);
        bool truth = in[0]; truth--; PUT(truth); PUT(truth++); PUT(truth); PUT(--truth);
        volatile int4 v = (int4)(in[1], 2, 3, 4); v += 2; v.xy = v.wz; v.hi *= 3; v.x++; PUT4(v);
        """,
        "typedef enum { LOW = 1, HIGH = 4 } Flag;",
    )


def test_packed_structs_strings_and_tables_of_pointers_are_laid_out_as_in_c(agree):
    agree(
        """
        Packed items[2] = {{1, in[2], 3}, {4, in[5], 6}};
        PUT((char *)&items[1] - (char *)items); PUT(items[in[1]].i + items[in[1]].d); PUT(((uchar *)items)[1]);
        Loose loose[2]; PUT((char *)&loose[1] - (char *)loose);
        Late late[2]; PUT((char *)&late[1].i - (char *)late); Low low; PUT((char *)&low.wide.v - (char *)&low);
        PUT(ROWS[in[1]][in[1]]); PUT(WORD[in[2]]); PUT(first("xyz")); PUT((max)(in[1], 5));
        #pragma ivdep
        #pragma
        """,
        """
        typedef struct __attribute__((packed)) { char c; int i; double d; } Packed;
        typedef struct { char c; } __attribute__((aligned)) Loose;
        typedef struct { char c; union { int i; char b; }; } __attribute__((packed)) Late;
        typedef struct { char c; struct { int4 v; } __attribute__((aligned(4))) wide; } Low;
        constant int A[] = {1, 2}, B[] = {3, 4};
        constant int *constant ROWS[] = {A, B};
        constant char WORD[] = "abc";
        int first(constant char text[const static 1]) { return *text; }
        """,
    )


def test_a_type_defined_inside_a_struct_is_known_outside_it(agree):
    agree(
        """
        struct Inner inner = {{in[2]}, SECOND}; Outer outer = {inner, inner, {in[3]}};
        struct Deep deep = outer.other.deep; PUT(deep.x + outer.one.kind); PUT(outer.unnamed.y);
        struct Local { enum Size { BIG = 9 } size; } holder = {BIG}; enum Size size = holder.size; PUT(size);
        enum { OFF, ON } state = in[1]; state ^= ON; PUT(state == OFF);
        """,
        """
        typedef struct {
          struct Inner { struct Deep { int x; } deep; enum { FIRST, SECOND } kind; } one, other;
          struct { long y; } unnamed;
        } Outer;
        """,
    )


def test_a_kernel_may_call_a_kernel_and_have_a_name_that_cuda_has_taken(both_ways):
    text = """
        kernel void norm(global int *out, local int *cells, int add);
        kernel void y0(void) {}
        kernel void delete(global int *out) { out[get_global_id(0)] *= 2; }
        kernel void test(global int *out, local int *cells) {
          local int own[4], *mine = own + get_local_id(0);
          *mine = 7;
          norm(out, cells, own[get_local_id(0)]), delete(out);
        }
        kernel void norm(global int *out, local int *cells, int add) {
          cells[get_local_id(0)] = get_global_id(0) + add * get_work_dim();
          barrier(CLK_LOCAL_MEM_FENCE);
          out[get_global_id(0)] = cells[3 - get_local_id(0)];
        }"""
    [(ours, theirs)] = both_ways(text, np.zeros(8, np.int32), 16, global_size=8, local_size=4)
    assert ours.tolist() == theirs.tolist() == [20, 18, 16, 14, 28, 26, 24, 22]
