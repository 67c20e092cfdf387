"""The CRC-64 of SFT files: reflected, starting from all ones, with no final inversion."""

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc64(data: bytes, so_far: int = (1 << 64) - 1) -> int:
    """The remainder of one long polynomial by P = x^64 + x^4 + x^3 + x + 1, which is far faster than a byte a turn.

    For a power of two s, P^s = P(x^s), so x^(64 s) may be replaced by x^(4 s) + x^(3 s) + x^s + 1.
    `so_far` is the CRC of the bytes before `data`.
    """
    start = int.from_bytes(so_far.to_bytes(8, "little").translate(_MIRRORED))
    rest = int.from_bytes(data.translate(_MIRRORED)) << 64 ^ start << 8 * len(data)
    while words := max(rest.bit_length() - 1, 0) // 64:
        s = 1 << words.bit_length() - 1
        high = rest >> 64 * s
        rest = rest & (1 << 64 * s) - 1 ^ high ^ high << s ^ high << 3 * s ^ high << 4 * s
    return int.from_bytes(rest.to_bytes(8).translate(_MIRRORED), "little")
