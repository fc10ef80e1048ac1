"""Large-D factorisation: <A B> tends to <A><B>, since the connected part is of lower order."""

import sympy

import wick

A, B = "ij,jk,ki", "ij,ij"
D = wick.symbols["D"]


def show(scaling: dict[str, float]) -> None:
    first, second, connected = (wick.large_d(o, scaling=scaling) for o in (A, B, [A, B]))
    ratio = sympy.factor(connected.expression / (first.expression * second.expression))
    print(first, second, connected, sep="\n")
    print(f"<A B> / (<A><B>) - 1 is of order {ratio.as_independent(D)[1]}\n")


print("With entries whose mean and variance stay fixed:")
show({})

print("With a random offset of order 1 that all entries share, nothing factorises:")
show({"X0_11": 2})
