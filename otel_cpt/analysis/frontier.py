"""The configs that no other beats on both CPT and success rate."""

from collections.abc import Sequence


def dominators(points: Sequence[tuple[float, float]]) -> list[int | None]:
    """For each (CPT, success rate), a point on the frontier that beats it; None if it is on it."""
    beaten_by: list[int | None] = [None] * len(points)
    best = None
    for index in sorted(range(len(points)), key=lambda index: (points[index][0], -points[index][1])):
        if best is None or points[index][1] > points[best][1]:
            best = index
        elif points[index] != points[best]:
            beaten_by[index] = best
    return beaten_by
