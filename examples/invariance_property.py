"""Test laws of your own on random graphs and matrices, with Hypothesis.

    pip install hypothesis
    python examples/invariance_property.py

`graphinv.testing.matrices` has small whole entries, so the comparisons can be exact. When a law
is false, Hypothesis shrinks the case to a small one.
"""

import numpy as np
from hypothesis import find, given, settings
from hypothesis import strategies as st

import graphinv as gi
from graphinv.testing import graphs, matrices

# The first evaluation compiles a kernel, which a deadline would take for a failure.
repeatable = settings(deadline=None, derandomize=True, database=None)


@repeatable
@given(graphs(), matrices(), st.data())
def test_relabelling_changes_nothing(observable, M, data):
    order = data.draw(st.permutations(range(len(M))))
    assert gi.evaluate(observable, M[np.ix_(order, order)]) == gi.evaluate(observable, M)


@repeatable
@given(graphs(max_degree=4), matrices(max_size=3), matrices(max_size=3))
def test_kronecker_products_multiply(observable, A, B):
    value_of = gi.Plan(observable)
    assert value_of(np.kron(A, B)) == value_of(A) * value_of(B)


def notices_transposition(case):
    observable, M = case
    return gi.evaluate(observable, M.T) != gi.evaluate(observable, M)


if __name__ == "__main__":
    test_relabelling_changes_nothing()
    test_kronecker_products_multiply()
    print("Relabelling changes no observable, and O(kron(A, B)) = O(A) O(B).")

    observable, M = find(
        st.tuples(graphs(), matrices()), notices_transposition, settings=repeatable
    )
    print(f"Transposition is no symmetry: it changes {observable} on {M.tolist()}.")
