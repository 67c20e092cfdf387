"""FFTs that run in three planes, one after another: mod two primes, and in FP32."""
