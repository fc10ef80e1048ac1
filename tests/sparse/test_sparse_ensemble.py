import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from graphinv import Ensemble, InputError, LimitError, ObservableFeatures
from graphinv.ensemble.sparse import SparseEnsemble
from graphinv.ensemble.sparse_stacks import as_sparse_stacks

A = np.array([[1.0, 2, 0], [0, 0, 3]])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_format_gives_the_same_matrix(form):
    graphs = SparseEnsemble([sparse.csr_array(A).asformat(form), sparse.csr_matrix(A.T), A[:1]])
    assert [m.toarray().tolist() for m in graphs] == [A.tolist(), A.T.tolist(), A[:1].tolist()]
    assert graphs.shape == (3, None, None)


def test_duplicates_add_up_without_overflow_and_the_input_is_unchanged():
    twice = sparse.coo_array((np.array([200, 200], np.uint8), ([0, 0], [1, 1])), (2, 2))
    assert SparseEnsemble(twice)[0][0, 1] == 400
    assert twice.nnz == 2


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_graphs_keep_weights_loops_and_names(kind):
    graph = kind([("b", "a", {"weight": 2.5}), ("a", "a"), ("a", "c"), ("a", "c")])
    graph.add_node("alone")
    graphs = SparseEnsemble([graph, kind()])
    assert graphs.nodes == [["b", "a", "c", "alone"], []]
    assert (graphs[0].toarray() == nx.to_numpy_array(graph)).all()


def test_a_selection_keeps_all_that_belongs_to_its_graphs():
    blocks = sparse.block_diag([[[1]], [[0, 2], [3, 0]], [[4]]])
    graphs = SparseEnsemble(
        blocks,
        ["a", "b", "c"],
        sizes=[1, 2, 1],
        classes=[7, 8, 9],
        node_labels=list("CNOF"),
        vectors={"q": [1, 2, 3, 4]},
    )
    chosen = graphs[["c", "b"]]
    assert chosen.labels == ["c", "b"]
    assert chosen.blocks.toarray().tolist() == [[4, 0, 0], [0, 0, 2], [0, 3, 0]]
    assert chosen.classes.tolist() == [9, 8]
    assert chosen.node_labels.tolist() == list("FNO")
    assert chosen.vectors["q"].tolist() == [4, 2, 3]


@pytest.mark.parametrize(
    ("matrices", "options", "message"),
    [
        ([], {}, "no matrices"),
        ([sparse.csr_array(A * 1j)], {}, "real numbers"),
        ([A, [1, 2]], {}, r"shape \(2,\)"),
        (np.ones((3, 3)), {"sizes": [1, 2]}, "two graphs"),
        (np.eye(3), {"sizes": [1, 1]}, "add up to 2"),
        ([A], {"classes": [1, 2]}, "for 1 matrices"),
    ],
)
def test_bad_input_is_refused(matrices, options, message):
    with pytest.raises(InputError, match=message):
        SparseEnsemble(matrices, **options)


def test_matrices_of_one_size_become_dense_on_demand():
    stack = np.arange(18.0).reshape(3, 2, 3) % 4
    ensemble = SparseEnsemble([sparse.coo_array(m[:, :2]) for m in stack], ["a", "b", "c"])
    assert (np.asarray(ensemble.densified()[["c", "b"]]) == stack[[2, 1], :, :2]).all()
    with pytest.raises(InputError, match="different sizes"):
        SparseEnsemble([A, A.T]).densified()
    with pytest.raises(LimitError, match="keeps it sparse"):
        SparseEnsemble(sparse.eye_array(50_000)).densified()


def test_named_nodes_and_labels_are_matched_by_name():
    first, second = nx.DiGraph([("a", "b"), ("b", "c")]), nx.DiGraph([("c", "a"), ("a", "b")])
    stacks = as_sparse_stacks({"v": {"c": 3, "a": 1, "b": 2}, "M": first, "N": second})
    assert stacks["N"][0].toarray().tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]
    assert stacks["v"][0].diagonal().tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="only those of v have 'd'; only the nodes of M have 'c'"):
        as_sparse_stacks({"M": first, "v": {"a": 1, "b": 2, "d": 3}})
    pair = {"M": SparseEnsemble([A, A.T], ["x", "y"]), "N": SparseEnsemble([A.T, A], ["y", "x"])}
    assert as_sparse_stacks(pair)["N"].shapes.tolist() == [[2, 3], [3, 2]]


def test_tables_and_ensembles_bring_their_names():
    graph = nx.DiGraph([("a", "b"), ("b", "c")])
    table = nx.to_pandas_adjacency(graph).loc[["c", "a", "b"], ["b", "c", "a"]]
    vector = Ensemble([[3, 1, 2]], nodes=[["c", "a", "b"]], rank=1)
    stacks = as_sparse_stacks({"M": graph, "N": table, "v": vector})
    assert (stacks["N"].blocks != stacks["M"].blocks).nnz == 0
    assert stacks["v"].blocks.diagonal().tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="different names"):
        SparseEnsemble([graph, table.set_axis(["x", "y", "z"])])


def test_graphs_on_the_same_nodes_are_stacked_in_one_order():
    dense = SparseEnsemble([nx.DiGraph(["ab", "bc"]), nx.DiGraph(["bc", "ab"])]).densified()
    assert dense.nodes[0] == ["a", "b", "c"]
    assert (dense[0] == dense[1]).all()


def test_a_csr_matrix_with_zeros_and_duplicates_is_tidied_in_a_copy():
    untidy = sparse.csr_array(([2.0, 0.0, 3.0, 1.0], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    blocks = SparseEnsemble(untidy).blocks
    assert (blocks.data.tolist(), blocks.indices.tolist()) == ([5, 1], [1, 0])
    assert untidy.data.tolist() == [2, 0, 3, 1]


def test_booleans_add_as_in_their_own_library_whatever_is_beside_them():
    twice = sparse.coo_array(([True, True], ([0, 0], [1, 1])), (2, 2))
    parallel = nx.MultiDiGraph([(0, 1, {"weight": True})] * 2)
    assert [m[0, 1] for m in SparseEnsemble([twice, parallel, A])] == [1, 2, 2]


def test_node_types_take_names_by_label_and_refuse_useless_ones():
    salt = SparseEnsemble(nx.path_graph(3), node_labels=["Na+", "M", "Na+"])
    assert salt.with_node_types({"Na+": "Na"}).vectors["Na"].tolist() == [1, 0, 1]
    for names in (["Na", "X"], {"K+": "K"}):
        with pytest.raises(InputError, match="mapping from the node labels 'M', 'Na\\+'"):
            salt.with_node_types(names)
    with pytest.raises(InputError, match="letters or digits"):
        ObservableFeatures().fit(salt.with_node_types())


def test_labels_survive_a_conversion_and_repeated_positions():
    graphs = SparseEnsemble(Ensemble(np.ones((2, 3, 3)), ["a", "b"]))
    assert graphs.take(np.array([1, 1, 0])).labels == ["b", "b", "a"]
