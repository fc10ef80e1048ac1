"""A compiled parser for large files of plain decimal numbers, correctly rounded.

It declines all that is not plain, such as NaN, quotes or a row of the wrong length. PyArrow then
reads those rows, or says what is wrong with them. The rounding is that of Clinger (1990) for short
numbers and of Eisel and Lemire ("Number parsing at a gigabyte per second", 2021) for long ones.
"""

import math

import numpy as np
from numba import njit

from graphinv._support.jit import kernel

_MOST_DIGITS = 19  # what fits in 64 bits
_LARGEST_POWER = 280  # keeps clear of subnormal numbers and of overflow
_EXACT_TENS = np.array([float(10**power) for power in range(23)])
_SPACE, _TAB, _NEWLINE, _PLUS, _MINUS, _ZERO, _LOWER_E = b" \t\n+-0e"
_U = np.uint64


def _binary_tens() -> tuple[np.ndarray, np.ndarray]:
    """For each power of ten, its leading 64 bits rounded down and the power of two they miss."""
    bits, scales = [], []
    for power in range(-_LARGEST_POWER, _LARGEST_POWER + 1):
        scaled = (10 ** max(power, 0) << 1024) // 10 ** max(-power, 0)
        bits.append(scaled >> (scaled.bit_length() - 64))
        scales.append(scaled.bit_length() - 64 - 1024)
    return np.array(bits, np.uint64), np.array(scales)


_TEN_BITS, _TEN_SCALES = _binary_tens()


@njit
def _high_product(a: np.uint64, b: np.uint64) -> np.uint64:
    """The upper 64 bits of a b."""
    half, mask = _U(32), _U(0xFFFFFFFF)
    middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half)
    carry = ((a & mask) * (b >> half) + (middle & mask)) >> half
    return (a >> half) * (b >> half) + (middle >> half) + carry


@njit
def _rounded(digits: np.uint64, power: int) -> float:
    """The float nearest to digits * 10^power, or NaN where 64 bits cannot tell."""
    if digits == 0:
        return 0.0
    if abs(power) > _LARGEST_POWER:
        return math.nan
    shift = 0
    for step in (32, 16, 8, 4, 2, 1):
        if digits >> _U(64 - step) == 0:
            digits <<= _U(step)
            shift += step
    high = _high_product(digits, _TEN_BITS[power + _LARGEST_POWER])
    # The true product lies in [high, high + 2), and 53 of its 63 or 64 bits are kept.
    dropped = _U(10) + (high >> _U(63))
    half = _U(1) << (dropped - _U(1))
    rest = high & (half + half - _U(1))
    if rest == half or rest == half - _U(1):
        return math.nan
    kept = (high >> dropped) + _U(rest > half)
    return math.ldexp(float(kept), int(dropped) + 64 - shift + _TEN_SCALES[power + _LARGEST_POWER])


@njit(inline="always")
def _digits(text: np.ndarray, at: np.uint64, value: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The end of the run of digits at `at`, and `value` with them appended."""
    while _U(text[at]) - _U(_ZERO) < _U(10):
        value = value * _U(10) + (_U(text[at]) - _U(_ZERO))
        at += _U(1)
    return at, value


@kernel("the parser of numbers")
def parse_decimals(
    text: np.ndarray, separator: int, mark: int, values: np.ndarray, doubts: np.ndarray
) -> int:
    """Fill `values` from lines that each end in a newline, which stops every inner loop.

    Gives -1 if the text is not plain. Otherwise it gives the number of values that could not be
    rounded here, whose place in `values`, start and end in the text are in `doubts`.
    """
    one, at, doubtful = _U(1), _U(0), 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            start = at
            negative = text[at] == _MINUS
            at += _U(negative | (text[at] == _PLUS))
            first, power = at, 0
            at, digits = _digits(text, at, _U(0))
            length = np.int64(at - first)
            if text[at] == mark:
                fraction = at + one
                at, digits = _digits(text, fraction, digits)
                power = -int(np.int64(at - fraction))
            length -= power
            if length == 0:
                return -1
            while length > _MOST_DIGITS and (text[first] == _ZERO or text[first] == mark):
                length -= text[first] == _ZERO
                first += one
            if text[at] | 32 == _LOWER_E:
                at += one
                sign = -1 if text[at] == _MINUS else 1
                at += _U((sign < 0) | (text[at] == _PLUS))
                first = at
                at, exponent = _digits(text, at, _U(0))
                if at == first or at - first > 4:
                    return -1
                power += sign * int(np.int64(exponent))
            if length > _MOST_DIGITS:
                return -1
            if digits <= _U(1 << 53) and -23 < power <= 0:
                value = np.int64(digits) / _EXACT_TENS[-power]
            else:
                value = _rounded(digits, power)
            if math.isnan(value):
                if doubtful == len(doubts):
                    return -1
                doubts[doubtful] = row * values.shape[1] + column, np.int64(start), np.int64(at)
                doubtful += 1
            values[row, column] = value * (1 - 2 * negative)

            if column == values.shape[1] - 1:
                ends_well = text[at] == _NEWLINE
            else:
                ends_well = text[at] == separator or (separator == _SPACE and text[at] == _TAB)
            if not ends_well:
                return -1
            at += one
            while at < len(text) and (text[at] == _SPACE or text[at] == _TAB):
                at += one
    return doubtful


def parse_plain(rows: list[bytes], separator: bytes, mark: bytes, width: int) -> np.ndarray | None:
    """The (len(rows), width) numbers of trimmed rows, or None if they are not all plain."""
    text = b"\n".join([*rows, b""])
    if len(text) < 2 * len(rows) * width:
        return None
    values = np.empty((len(rows), width))
    doubts = np.empty((values.size // 64 + 16, 3), np.int64)
    doubtful = parse_decimals(
        np.frombuffer(text, np.uint8), ord(separator), ord(mark), values, doubts
    )
    if doubtful < 0:
        return None
    for place, start, stop in doubts[:doubtful].tolist():
        values.flat[place] = float(text[start:stop].replace(mark, b"."))
    return values
