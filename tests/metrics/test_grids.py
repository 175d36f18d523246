import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.metrics.grids import Grid, averaged, nearest, summed

sides = st.integers(1, 40)


@given(st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from([0.7, 1, 4, 8, 13.3]))
def test_a_map_keeps_its_total_whether_it_overhangs_or_stops_short(shape, size, stride):
    cells = np.random.default_rng(0).random(shape)
    own = Grid.of(cells, (stride, stride), size)
    for target in (Grid.covering(size), Grid.divided(size, 8)):
        assert summed(cells, own, target).sum() == pytest.approx(cells.sum(), rel=1e-5)
        assert averaged(np.ones(shape), own, target) == pytest.approx(1, abs=1e-5)


def test_an_overhanging_cell_lies_in_the_frame():
    cells, size = np.array([[4.0, 6.0]]), (12, 8)
    own, thirds = Grid.of(cells, (8, 8), size), Grid.covering(size, 4)
    assert summed(cells, own, thirds).tolist() == [[1, 1, 3]] * 2
    assert averaged(cells, own, thirds).tolist() == [[4, 4, 6]] * 2
    assert nearest(np.arange(12)[None].repeat(8, 0), Grid.covering(size, 1), own).tolist() == [
        [4, 10]
    ]
