"""What a test concludes, and the phrases that its table and its report share."""

from collections.abc import Mapping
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
        size: "small", "moderate" or "large", if significant and some row has a p-value.
        departure, departure_at: The largest departure in standard deviations of the model.
        outlier: The label or position of a matrix that carries most of it.
        exchangeable_p: For the hypothesis that the indices are exchangeable.
        any_gaussian_p, explained: For a Gaussian with any mean and covariance, and the share of
            the departures that it accounts for.
        moments_p: For the means and covariances, against a smaller family or a given model.
        tests, rejected: The numbers of rows with a p-value, and of those significant on their own.
        serial, serial_correlation: Whether the verdict is withheld because neighbouring matrices
            are alike, and if so their correlation.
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


def p_remark(p: float) -> str:
    """A p-value as it ends a clause."""
    return f"(p = {p_text(p)})".replace("= <", "<")


def group_title(key: Mapping[str, object]) -> str:
    """How sentences name a group. Control characters are spelt out, and so do nothing."""
    title = ", ".join(f"{name} {label}".removeprefix("ensemble ") for name, label in key.items())
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in title)


def caption(attrs: Mapping[Any, Any]) -> str:
    """Which model was compared with which matrices, from the attrs of a Gaussianity table."""
    groups = attrs.get("groups", [attrs])
    model, n = groups[0]["model"], attrs["n"]
    source = "fitted to" if attrs["fitted"] else "given for"
    data = "1 matrix" if n == 1 else f"{n:,} matrices"
    if len(groups) > 1:
        data = f"each of {len(groups):,} groups, {data} in all"
    sizes = attrs["D"] if isinstance(attrs["D"], Mapping) else {"D": attrs["D"]}
    size = "".join(f", {space} = {D}" for space, D in sizes.items() if D)
    names = f" of {', '.join(model['names'])}" if len(model["names"]) > 1 else ""
    kind = f"{model['family']}, {len(model['parameters'])} parameters"
    return f"Gaussian model{names} ({kind}) {source} {data}{size}"


def groups_caption(attrs: Mapping[Any, Any]) -> str:
    """Which group is a and which is b, from the attrs of a comparison."""
    parts = []
    for side, title, n in zip("ab", attrs["groups"], attrs["n"], strict=True):
        name = "" if title == side else group_title({"ensemble": title}) + ", "
        parts.append(f"{side}: {name}{n:,} matrices")
    return "; ".join(parts) + "."
