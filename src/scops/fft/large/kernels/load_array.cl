// The plain `load` of pass.cl, from float2[transforms][LENGTH].
FUNCTION void load(cx *v, local void *spare, global const cx *in) {
  in += (size_t)transform_number() * LENGTH + input_index(0);
  FOR(j, POINTS) v[j] = in[input_of_register(j)];
}
