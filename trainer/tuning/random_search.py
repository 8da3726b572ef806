"""Random search: the yardstick that a swarm has to beat."""

import numpy as np

from trainer.part import settings
from trainer.settings import Count
from trainer.tuning.tuner import Box, Moves, Tuner


@settings
class RandomSearch(Tuner):
    """`iterations` points, drawn uniformly from the box."""

    title = "random search"

    iterations: Count = 500

    def _moves(self, box: Box, rng: np.random.Generator) -> Moves:
        yield box.draw(rng, self.iterations)

    def _costs(self) -> tuple[int, int]:
        return 0, 1
