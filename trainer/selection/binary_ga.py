"""The binary genetic algorithm that chooses intervals or single channels."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from spectroscopy.arrays import Floats, Mask
from trainer.tuning.tuner import Moves

Fitness = Literal["rank", "inverse"]


@dataclass(eq=False)
class Evolution:
    """One run. It proposes [individuals, bits] chromosomes, and is told their errors."""

    bits: int
    population: int
    generations: int
    gap: float
    crossover: float
    mutation: float | None
    fitness: Fitness
    lowest: list[float] = field(default_factory=list, init=False)
    """Each generation's best error."""
    best: Mask = field(init=False)
    frequency: Floats = field(init=False)
    """Per bit, the share of all the individuals of all generations that had it set."""

    @property
    def offspring(self) -> int:
        """At least one individual survives each generation."""
        return min(max(round(self.gap * self.population), 2), self.population - 1)

    @property
    def proposals(self) -> int:
        return self.population + self.generations * self.offspring

    def moves(self, rng: np.random.Generator) -> Moves:
        self.frequency = np.zeros(self.bits)
        people = _repaired(rng.random((self.population, self.bits)) < 0.5, rng)
        errors = yield people
        for generation in range(self.generations + 1):
            # Accuracy often ties, and the one with fewer bits is then the better.
            order = np.lexsort((people.sum(axis=1), errors))
            people, errors = people[order], errors[order]
            self.best = people[0]
            self.lowest.append(float(errors[0]))
            self.frequency += people.mean(axis=0) / (self.generations + 1)
            if generation < self.generations:
                young = self._breed(people, errors, rng)
                survivors = self.population - len(young)
                errors = np.append(errors[:survivors], (yield young))
                people = np.concatenate([people[:survivors], young])

    def _breed(self, people: Mask, errors: Floats, rng: np.random.Generator) -> Mask:
        """Roulette, single-point crossover and bit flips, for people sorted best first."""
        odds = np.linspace(2, 0, len(people)) if self.fitness == "rank" else 1 / (1 + errors)
        pairs = -(-self.offspring // 2)
        mothers, fathers = people[rng.choice(len(people), (2, pairs), p=odds / odds.sum())]
        cuts = rng.integers(1, max(self.bits, 2), (pairs, 1))
        tail = (np.arange(self.bits) >= cuts) & (rng.random((pairs, 1)) < self.crossover)
        young = np.concatenate([np.where(tail, fathers, mothers), np.where(tail, mothers, fathers)])
        young = young[: self.offspring]
        rate = 0.7 / self.bits if self.mutation is None else self.mutation
        return _repaired(young ^ (rng.random(young.shape) < rate), rng)


def _repaired(people: Mask, rng: np.random.Generator) -> Mask:
    empty = np.flatnonzero(~people.any(axis=1))
    people[empty, rng.integers(people.shape[1], size=len(empty))] = True
    return people
