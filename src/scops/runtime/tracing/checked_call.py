"""A checked launch that has not run, in the form in which code outside the runtime may examine and replace it."""

from typing import NamedTuple

from scops.runtime.backends.protocol import Launch
from scops.runtime.memory.array import Array
from scops.runtime.program import BuildRecipe, Kernel
from scops.runtime.queue import HeldLaunch


class CheckedCall(NamedTuple):
    """`launch.entry` is the built kernel, and `launch.local_size` the size of group that it really gets."""

    kernel: Kernel
    launch: Launch
    arguments: tuple[object, ...]

    @classmethod
    def of(cls, held: HeldLaunch) -> "CheckedCall":
        launch, owners = held
        return cls(owners[0], launch, owners[1:])

    @classmethod
    def from_arguments(cls, kernel: Kernel, *arguments: object, global_size: int, local_size: int) -> "CheckedCall":
        return cls.of(kernel._check(arguments, global_size, local_size, None))

    @property
    def recipe(self) -> BuildRecipe:
        return self.kernel._code.recipe

    @property
    def own_arrays(self) -> set[Array]:
        """The arrays among the arguments, without those that were borrowed from another library."""
        return {argument for argument in self.arguments if isinstance(argument, Array) and not argument._loan}

    def redirected(self, kernel: Kernel, *extra: Array | bytes) -> "CheckedCall":
        """The same launch of another kernel, which takes `extra` after the same arguments. Nothing is checked."""
        entry = kernel._code_for(self.launch.global_offset, self.launch.values).entries[kernel.name]
        values = [*self.launch.values, *(each._buffer if isinstance(each, Array) else each for each in extra)]
        return CheckedCall(kernel, self.launch._replace(entry=entry, values=values), (*self.arguments, *extra))
