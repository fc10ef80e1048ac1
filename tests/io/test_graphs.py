from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy import sparse

import graphinv as gi

INPUTS = Path(__file__).parent / "inputs"
S = sparse.coo_array(([1.5, 2.5], ([0, 3], [1, 2])), (5, 5))


def dense(graphs):
    return [graph.toarray().tolist() for graph in graphs]


@pytest.mark.parametrize("header", ["", "source,target,weight\n", "gene_a,gene_b,affinity\n"])
def test_edges_however_saved(write, resaved, header):
    text = resaved(header + "café,b,1.5\nb,c,2\nb,café,1.5\nc,c,3\n")
    graph = gi.load(write("g.csv", text), layout="edges")
    assert dense(graph) == [[[0, 1.5, 0], [1.5, 0, 2], [0, 2, 3]]]
    assert graph.nodes == [["café", "b", "c"]]


@pytest.mark.parametrize(
    "text",
    [
        "10 2\n2 10\n10 2\n2 3\n",
        "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n10\t2\n2\t3\n",
        "id_1,id_2\n10,2\n3,2\n",
        "10 2 {}\n2 3 {}\n",
        ",to,from\n0,10,2\n1,2,3\n",
    ],
)
def test_an_unweighted_edge_counts_once(write, text):
    graph = gi.load(write("g.txt", text), layout="edges")
    assert (graph.nodes, dense(graph)) == ([["2", "3", "10"]], [[[0, 1, 1], [1, 0, 0], [1, 0, 0]]])


def test_arcs_keep_their_direction_and_add_their_weights(write):
    path = write("g.txt", "a b 1\nb a 2\na b 4\nb b 3\n")
    assert dense(gi.load(path, layout="arcs")) == [[[0, 5], [2, 3]]]
    assert dense(gi.load(path, layout="arcs", diagonal=0)) == [[[0, 5], [2, 0]]]
    with pytest.raises(gi.InputError, match=r"different weights.*--layout arcs"):
        gi.load(path, layout="edges")


@pytest.mark.parametrize(
    "text", ["a b\nb c\n", "a b 0.5\nb c 2\n", "from,to\n0,1\n1,2\n2,5\n", "a,b,1\nb,c,2\n"]
)
def test_edges_are_never_taken_for_a_matrix(write, text):
    with pytest.raises(gi.InputError, match="--layout edges"):
        gi.load(write("g.txt", text))


def test_a_folder_of_graphs_of_different_sizes(write):
    write("all/bond.txt", "a b\n"), write("all/path.txt", "a b\nb c\n")
    graphs = gi.load("all", layout="edges")
    assert (graphs.labels, graphs.shapes.tolist()) == (["bond", "path"], [[2, 2], [3, 3]])


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipys_npz(write, format):
    sparse.save_npz(write("s.npz", ""), S.asformat(format))
    assert dense(gi.load("s.npz")) == dense([S])


def test_matrix_market_and_matlab(write):
    assert dense(gi.load(INPUTS / "two.mtx")) == dense([S])
    scipy.io.mmwrite(write("d.mtx", ""), S.toarray())
    assert np.array_equal(gi.load("d.mtx"), [S.toarray()])
    cell = np.empty(2, object)
    cell[:] = S.tocsc(), sparse.csc_array(np.eye(2))
    scipy.io.savemat(write("s.mat", ""), {"graphs": cell})
    assert dense(gi.load("s.mat")) == dense(cell)


def test_a_tu_folder(write):
    parts = {
        "A": "1, 2\n2, 1\n3, 5\n5, 3\n",
        "graph_indicator": "1\n1\n2\n2\n2\n",
        "graph_labels": "1\n-1\n",
        "node_labels": "0\n0\n1\n2\n0\n",
        "node_attributes": "0.5, 1\n" * 5,
    }
    for part, text in parts.items():
        write(f"TOY/TOY_{part}.txt", text)
    graphs = gi.load("TOY")
    assert dense(graphs) == [[[0, 1], [1, 0]], [[0, 0, 1], [0, 0, 0], [1, 0, 0]]]
    assert (graphs.classes.tolist(), graphs.node_labels.tolist()) == ([1, -1], [0, 0, 1, 2, 0])
    assert graphs.vectors["x1"].tolist() == [0.5] * 5


def test_a_title_is_no_edge_among_numbered_nodes(write):
    with pytest.raises(gi.InputError, match="only 'Subject' is no number"):
        gi.load(write("g.txt", "Subject 12\n1 2\n2 3\n"), layout="edges")


@pytest.mark.parametrize("spelling", ["CY", "cy.", "\uff43\uff59"])
def test_nodes_that_are_spelt_almost_alike_are_named(spelling, tmp_path, caplog):
    path = tmp_path / "edges.csv"
    path.write_text(f"from,to\nann,bob\nbob,cy\n{spelling},ann\n", "utf-8")
    assert len(gi.load(path, layout="edges").nodes[0]) == 4
    assert "'cy'" in caplog.text
    assert repr(spelling) in caplog.text


def test_weights_after_numbered_rows_as_r_writes_them(write):
    text = '"","V1","V2","V3"\n"1","a","b",0.5\n"2","b","c",2\n'
    graph = gi.load(write("a.csv", text), layout="arcs")
    assert graph[0].toarray().tolist() == [[0, 0.5, 0], [0, 0, 2], [0, 0, 0]]


def test_a_sparse_network_among_other_variables(write):
    network = sparse.csc_array([[0, 1.0, 0], [1, 0, 2], [0, 2, 0]])
    nodes = np.array(list("abc"), object)
    scipy.io.savemat("a.mat", {"network": network, "group": network[:, :2], "nodes": nodes})
    loaded = gi.load("a.mat")
    assert (loaded.labels, loaded.nodes) == (["network"], [list("abc")])
    with pytest.raises(gi.InputError, match="only dense matrices"):
        gi.io.save("a.npz", loaded)
