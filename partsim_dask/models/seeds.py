"""Random streams named by coordinates, so that a value never depends on where it is computed."""

import functools
import json
from hashlib import blake2b

import numpy as np

_hash = functools.partial(blake2b, digest_size=32)


class Stream:
    """The random numbers that belong to a seed and a name, made of any JSON values."""

    __slots__ = ("_generator", "_key", "state")

    def __init__(self, seed: int, *name: object) -> None:
        self._start(_hash(json.dumps([seed, *name], sort_keys=True).encode()).digest())

    def _start(self, key: bytes) -> None:
        self._key = key
        self._generator: np.random.Generator | None = None
        #: The kernels' generator, which they advance in place.
        self.state = np.frombuffer(bytearray(self._key), np.uint64)

    def fork(self, number: int) -> "Stream":
        """An independent stream, the same however much of this one has been used."""
        stream = Stream.__new__(Stream)
        stream._start(_hash(self._key + number.to_bytes(8, "little")).digest())
        return stream

    def fork_states(self, numbers: range) -> np.ndarray:
        """The `state` of each of these forks, as rows."""
        keys, begun = bytearray(), _hash(self._key)
        for number in numbers:
            # Copying a hash takes half the time of making one.
            digest = begun.copy()
            digest.update(number.to_bytes(8, "little"))
            keys += digest.digest()
        return np.frombuffer(keys, np.uint64).reshape(len(numbers), -1)

    @property
    def generator(self) -> np.random.Generator:
        """A NumPy generator, independent of `state`."""
        if self._generator is None:
            self._generator = np.random.Generator(
                np.random.PCG64(int.from_bytes(self._key, "little"))
            )
        return self._generator
