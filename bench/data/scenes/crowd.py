"""Where people stand: pedestrians on valid ground, decoys on roofs and billboards."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bench.data.images import Pixels
from bench.data.scenes.canvas import Rng, Surface

HAUNTS = {
    Surface.KERB: 6.0,
    Surface.CROSSING: 2.5,
    Surface.SIDEWALK: 1.0,
    Surface.BACKGROUND: 0.25,
    Surface.ROAD: 0.04,
}
"""How much a pixel of each surface attracts pedestrians. They stand on no other."""
PERCHES = {Surface.ROOF: 1.0, Surface.POSTER: 5.0}
"""The same for decoys."""

_CELL = 4
_TRIES = 12


class Person(NamedTuple):
    """A person's whole box, which may reach past the frame."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def feet(self) -> tuple[int, int]:
        """The pixel stood on."""
        return (self.x0 + self.x1) // 2, self.y1 - 1


class Crowd:
    """Places people one by one, so that every head stays in sight."""

    def __init__(self, rng: Rng, surfaces: Pixels, person_height: float) -> None:
        self.rng, self.surfaces, self.height = rng, surfaces, person_height
        self.taken = np.zeros_like(surfaces)

    def pedestrians(self, count: int) -> list[Person]:
        """Up to `count` people: alone, in small groups and, on a busy street, in throngs."""
        height, width = self.surfaces.shape
        local = count * min(1, 960 * 540 / (width * height))
        throng = min(0.35 * local, 32)
        gathering = min(0.16, local / 400)
        return self._fill(count, HAUNTS, gathering, throng)

    def decoys(self, count: int) -> list[Person]:
        """Up to `count` people, each wholly on a roof or a billboard."""
        return self._fill(count, PERCHES, 0, 0)

    def _fill(
        self, count: int, appeal: dict[Surface, float], gathering: float, throng: float
    ) -> list[Person]:
        rng = self.rng
        people: list[Person] = []
        for x, y in self._spots(appeal, 8 * count + 40):
            if len(people) == count:
                break
            kind = rng.random()
            if kind < gathering:
                size = int(3 + throng * rng.uniform(0.4, 1))
            else:
                size = 1 if kind < 0.75 else int(rng.integers(2, 5))
            people += self._group(x, y, min(size, count - len(people)), appeal)
        return people

    def _spots(self, appeal: dict[Surface, float], count: int) -> Iterator[tuple[int, int]]:
        """Random pixels, in proportion to their surface's appeal."""
        table = np.array([round(100 * appeal.get(surface, 0)) for surface in Surface])
        cells = self.surfaces[::_CELL, ::_CELL]
        total: NDArray[np.int64] = table[cells].cumsum()
        if total[-1]:
            for cell in total.searchsorted(self.rng.integers(total[-1], size=count), "right"):
                row, column = divmod(int(cell), cells.shape[1])
                dx, dy = self.rng.integers(_CELL, size=2).tolist()
                yield column * _CELL + dx, row * _CELL + dy

    def _group(self, x: int, y: int, size: int, appeal: dict[Surface, float]) -> list[Person]:
        """People who each stand near an earlier member, starting from (x, y)."""
        rng = self.rng
        members: list[Person] = []
        reach = self.height * (0.7 if size < 5 else rng.uniform(1.1, 2.2))
        for _ in range(_TRIES * size):
            person = self._person(x, y)
            if self._fits(person, appeal, follower=bool(members)):
                members.append(person)
                room = round(0.36 * self.height), round(0.5 * self.height)
                cv2.ellipse(self.taken, self._ground(person), room, 0, 0, 360, (1,), -1)
            if not members or len(members) == size:
                break
            who, dx, dy = rng.random(3).tolist()
            x, y = members[int(who * len(members))].feet
            x, y = x + round(reach * (2 * dx - 1)), y + round(reach * (1.6 * dy - 0.8))
        return members

    def _person(self, x: int, y: int) -> Person:
        tall, wide = self.rng.random(2).tolist()
        height = min(50, max(20, round(self.height * (0.92 + 0.16 * tall))))
        width = min(25, max(10, round(height * (0.41 + 0.1 * wide))))
        left = x - width // 2
        return Person(left, y + 1 - height, left + width, y + 1)

    def _ground(self, person: Person) -> tuple[int, int]:
        """The feet, or the last row for someone whose legs are below the frame."""
        x, y = person.feet
        return x, min(y, self.surfaces.shape[0] - 1)

    def _fits(self, person: Person, appeal: dict[Surface, float], follower: bool) -> bool:
        rows, columns = self.surfaces.shape
        (x, y), tall = self._ground(person), person.y1 - person.y0
        if not (2 <= x < columns - 2 and 0 <= person.y0 <= rows - 0.7 * tall) or self.taken[y, x]:
            return False
        surface = Surface(self.surfaces[y, x])
        if surface not in appeal:
            return False
        behind = self.surfaces[person.y0 : person.y1, max(0, person.x0) : person.x1]
        if surface in PERCHES:
            return bool((behind == surface).all())
        if follower and surface == Surface.ROAD and self.rng.random() < 0.93:
            return False
        # Painted over a poster or a canopy, a pedestrian could not be told from a decoy.
        body = behind[tall // 3 :]
        if ((body == Surface.POSTER) | (body == Surface.CANOPY)).any():
            return False
        # Leaves may hide a third of somebody, but not the head.
        leaves = behind == Surface.PLANT
        return not leaves[: tall // 3].any() and 3 * int(leaves.sum()) <= leaves.size
