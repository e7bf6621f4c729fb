"""Decides whether a name that our resolver does not know may be left to a proxy.

A proxy may know private names that we do not. But where it is the only way out, it alone knows the
public ones too. What our resolver says of other names tells the two cases apart.
"""

import asyncio
from collections.abc import Sequence

from gossamer.fetch.dns import Resolver
from gossamer.model.reasons import FetchError


class ProxiedNames:
    """Judges our resolver by the names that it has found, and by those of the crawl's seeds."""

    def __init__(self, resolver: Resolver, seed_names: Sequence[str]) -> None:
        self._resolver, self._seed_names = resolver, seed_names
        self._knows_a_seed: bool | None = None
        self._asking = asyncio.Lock()

    async def is_resolver_believed(self, failure: FetchError) -> bool:
        """Whether it works, so that this failure to look up a name is the name's own."""
        async with self._asking:
            if self._knows_a_seed is None and not self._resolver.knows_public_names:
                lookups = map(self._resolver.resolve, self._seed_names)
                answers = await asyncio.gather(*lookups, return_exceptions=True)
                self._knows_a_seed = not all(isinstance(one, Exception) for one in answers)
        if self._resolver.knows_public_names:
            return True
        # A name server's denial stands unless it also denies all the names that the user gave.
        return not failure.retry and (bool(self._knows_a_seed) or not self._seed_names)
