import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import graphinv as gi
import wick
from graphinv.defaults import default_observables
from graphinv.ensemble.sparse import SparseEnsemble

RINGS = [nx.lollipop_graph(2, n) for n in (3, 4)] + [nx.cycle_graph(n) for n in (5, 6, 7)]


def test_dense_matrices_keep_their_defaults():
    assert default_observables(np.eye(3)) == gi.observable_set("pimo28")
    pair = {"M": np.eye(3), "N": np.eye(3)}
    assert default_observables(pair) == gi.observables(max_degree=2, names=("M", "N"))
    assert len(default_observables(np.ones((2, 5)))) == 27


def test_graphs_get_columns_that_differ_and_are_not_zero():
    chosen = default_observables(RINGS)
    values = gi.evaluate(chosen, RINGS)
    assert values.any(axis=0).all()
    assert np.unique(values, axis=1).shape == (5, 10)
    triangle = gi.Observable("ij,jk,ki").undirected()
    assert triangle not in chosen
    assert triangle in default_observables(RINGS * 50 + [nx.complete_graph(3)])


def test_defaults_see_directions_weights_loops_and_vectors():
    stars = [nx.DiGraph([(0, 1), (0, 2)]), nx.DiGraph([(1, 0), (2, 0)])]
    assert {"ij,ik", "ij,kj"} <= set(map(str, default_observables(stars)))
    assert {"ii", "ij,ij"} <= set(map(str, default_observables(2 * sparse.eye_array(3))))
    typed = SparseEnsemble([nx.path_graph(2)] * 2, node_labels=list("CCCO")).with_node_types()
    chosen = default_observables(typed)
    assert gi.Observable("C_i M_ij O_j") in chosen
    assert gi.Observable("O_i M_ij O_j") not in chosen
    assert len(default_observables(sparse.csr_array(np.ones((2, 5))))) == 27


def test_wick_reads_sparse_matrices_of_one_size_and_explains_the_rest():
    stack = np.random.default_rng(0).normal(size=(20, 5, 5)).clip(0)
    listed = [sparse.csr_array(matrix) for matrix in stack]
    assert wick.fit(listed).expect("ij,jk,ki") == pytest.approx(wick.fit(stack).expect("ij,jk,ki"))
    for function in (wick.fit, wick.gaussianity):
        with pytest.raises(gi.InputError, match=r"different sizes .* no one model"):
            function(RINGS)
