"""A NumPy model of how scops squares mod 2^P - 1. docs/internals/architecture.md defines its terms.

Word 2 (r COLUMNS + c) + h of the number is element [r, c, h] of an array of digits. With their weights, the two words
of [r, c] form one complex point. Between the passes, `data` holds those points after an FFT down each column.

The kernels do the same steps, but in another memory layout and with tiles of up to eight columns. Here a tile is one.
"""

import numpy as np


class TwoPassModel:
    def __init__(self, exponent, rows, columns, run):
        self.exponent, self.rows, self.columns, self.run = exponent, rows, columns, run
        words = 2 * rows * columns
        starts = -(-exponent * np.arange(words + 1) // words)  # word n starts at bit ceil(P n / words)
        phases = -exponent * np.arange(words) % words
        self.starts = starts[:-1].tolist()
        self.bits = np.diff(starts).reshape(rows, columns, 2)
        self.weights = (2.0 ** (phases / words)).reshape(rows, columns, 2)
        self.data = np.zeros((rows, columns), complex)
        self.round_off = 0.0

    def load(self, number):
        words = [(number >> start) % (1 << int(bits)) for start, bits in zip(self.starts, self.bits.flat, strict=True)]
        digits = np.reshape(words, self.bits.shape)
        for column in range(self.columns):
            self.forward_digits(digits[:, column], column)
        self.column_pass()  # balances the digits around zero, which keeps the round-off small

    def value(self):
        digits = np.stack([self.round_tile(column) for column in range(self.columns)], axis=1).ravel().tolist()
        return sum(digit << start for digit, start in zip(digits, self.starts, strict=True)) % (2**self.exponent - 1)

    def square(self):
        self.row_pass()
        self.column_pass()

    def row_pass(self):
        """Finishes the forward FFT, squares, and begins the inverse FFT."""
        row, column = np.ogrid[: self.rows, : self.columns]
        points = self.rows * self.columns
        twiddles = np.exp(-2j * np.pi * row * column / points)
        spectrum = np.fft.fft(self.data * twiddles, axis=1)
        # Two real words share each point, so the square at frequency k also needs the point at -k. That lies in the
        # mirror-image row, which is why a team takes rows in pairs.
        frequency = row + self.rows * column
        opposite = -frequency % points
        mirror = spectrum[opposite % self.rows, opposite // self.rows].conj()
        squares = spectrum**2 - (1 + np.exp(-2j * np.pi * frequency / points)) / 4 * (spectrum - mirror) ** 2
        self.data = np.fft.ifft(squares, axis=1) * twiddles.conj()

    def column_pass(self):
        """Finishes the inverse FFT, rounds, carries, and begins the next forward FFT."""
        firsts = range(0, self.columns, self.run)
        stashes, outgoing = zip(*(self.walk_run(first) for first in firsts), strict=True)  # a team for each, at once
        # A run's carries go to the next run. Those from the end of a row go to the start of the next row, and the last
        # row's go to row 0, because 2^P = 1.
        incoming = [np.roll(outgoing[-1], 1), *outgoing[:-1]]
        for first, stash, carries in zip(firsts, stashes, incoming, strict=True):
            self.fix_up(stash, carries, first)

    def walk_run(self, first):
        """Returns the digits of the run's first tile, which still lack their incoming carries, and the carries out."""
        carries = np.zeros(self.rows, np.int64)
        for column in range(first, first + self.run):
            digits = self.round_tile(column)
            for half in (0, 1):
                digits[:, half], carries = split(digits[:, half] + carries, self.bits[:, column, half])
            if column == first:
                stash = digits
            else:
                self.forward_digits(digits, column)
        return stash, carries

    def fix_up(self, stash, carries, column):
        """The first word takes the carry and the second absorbs the rest, so that nothing leaves the tile."""
        stash[:, 0], rest = split(stash[:, 0] + carries, self.bits[:, column, 0])
        stash[:, 1] += rest
        self.forward_digits(stash, column)

    def round_tile(self, column):
        points = np.fft.ifft(self.data[:, column])
        words = np.stack([points.real, points.imag], axis=1) / self.weights[:, column]
        self.round_off = max(self.round_off, np.abs(words - np.rint(words)).max())
        return np.rint(words).astype(np.int64)

    def forward_digits(self, digits, column):
        words = digits * self.weights[:, column]
        self.data[:, column] = np.fft.fft(words[:, 0] + 1j * words[:, 1])


def split(values, bits):
    """The balanced digits of so many bits, and the carries that remain."""
    carries = (values + (1 << (bits - 1))) >> bits
    return values - (carries << bits), carries


if __name__ == "__main__":
    P = 521
    model = TwoPassModel(P, rows=4, columns=4, run=2)
    model.load(3)
    for _ in range(P):
        model.square()
    print(f"3^(2^{P}) mod M{P} = {model.value()}")  # 9, as for every Mersenne prime
