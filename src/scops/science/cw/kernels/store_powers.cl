// The `store` of the search's FFTs: the powers of the first `width` frequencies, to float[transforms][width].
FUNCTION void store(cx *v, local void *spare, global float *powers, uint width, uint first_row) {
  powers += (size_t)(first_row + transform_number()) * width + output_index(0);
  FOR(j, POINTS) if (output_index(j) < width) powers[output_of_register(j)] = v[j].x * v[j].x + v[j].y * v[j].y;
}
