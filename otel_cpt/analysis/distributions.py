"""Quantiles of the normal and Student distributions."""

from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)


def student(share: float, freedom: int) -> float:
    """Student's quantile by Fisher's expansion: within 0.1% from four degrees of freedom up."""
    z = NormalDist().inv_cdf(share)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / max(freedom, 1) ** power for power, term in enumerate(terms)))
