// The plain `store` of pass.cl, to float2[transforms][LENGTH].
FUNCTION void store(cx *v, local void *spare, global cx *out) {
  out += (size_t)transform_number() * LENGTH + output_index(0);
  FOR(j, POINTS) out[output_of_register(j)] = v[j];
}
