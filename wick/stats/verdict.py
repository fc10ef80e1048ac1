"""What a test concludes, as data and as sentences."""

from typing import Any

from graphinv._support.attrs import SharedDict

LEVEL = 0.05


class Verdict(SharedDict):
    """Plain data that prints as a few sentences. Its keys are attributes too.

    These are the keys of `gaussianity`; `two_sample` lists its own. A key is None where it was not
    tested, or cannot be judged. With several groups, the size and the causes are those of the group
    with the least p.

    Keys:
        significant, p: Whether the model is rejected at 5%, and the p-value.
        size: "small", "moderate" or "large", if significant.
        departure, departure_at: The largest departure in standard deviations of the model.
        outlier: The label or position of a matrix that carries most of it.
        exchangeable_p: For the hypothesis that the indices are exchangeable.
        any_gaussian_p, explained: For a Gaussian with any mean and covariance, and the share of
            the departures that it accounts for.
        moments_p: For the means and covariances, against a smaller family or a given model.
        tests, rejected: The numbers of rows with a p-value, and of those significant on their own.
        serial, serial_correlation: Whether the verdict is withheld because neighbouring matrices
            are alike, and their correlation.
        block_length: The length of the blocks that were chosen to allow for that.
        median_difference, largest_difference, largest_at: Of the normalised differences.
        assumption, text: What the p-values assume, and the sentences.
    """

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    def __str__(self) -> str:
        return self["text"]


def p_text(p: float) -> str:
    """Two digits. So far out, p is a bound that no simulation can check, so none are shown."""
    return f"{p:.2g}" if p >= 1e-16 else "< 1e-16"


def p_remark(p: float, note: str = "") -> str:
    """A p-value as it ends a clause."""
    return f"(p = {p_text(p)}{note})".replace("= <", "<")
