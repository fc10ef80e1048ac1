import json
import pickle
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import graphinv as gi
from graphinv.cli.commands import app
from graphinv.io import files, save

h5py = pytest.importorskip("h5py")
zarr = pytest.importorskip("zarr")
safetensors = pytest.importorskip("safetensors.numpy")

A = np.array([[1.0, 2.0], [3.0, 4.0]])
STACK = np.random.default_rng(0).normal(size=(12, 3, 3))
LABELS = [f"verb{index}" for index in range(11)] + ["café"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            if isinstance(array, list):
                file.create_dataset(name, data=array, dtype=h5py.string_dtype())
            else:
                file.create_dataset(name, data=array, **options)


def save_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    group.attrs["labels"] = arrays["labels"]
    stack = arrays["matrices"]
    group.create_array("matrices", data=stack, chunks=(5, *[2] * (stack.ndim - 1)))


def save_v73(path, variables):
    """MATLAB's layout: a 512-byte header, then HDF5 with reversed axes and cells by reference."""

    def put(group, name, value):
        if isinstance(value, list):
            cells = group.file.require_group("#refs#")
            data = np.array([[put(cells, f"{name}{k}", v).ref] for k, v in enumerate(value)])
            return group.create_dataset(name, data=data, dtype=h5py.ref_dtype)
        text = isinstance(value, str)
        data = np.frombuffer(value.encode("utf-16-le"), "<u2")[None] if text else value
        dataset = group.create_dataset(name, data=data.T)
        dataset.attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v7(path, variables):
    def cell(items):
        array = np.empty(len(items), object)
        array[:] = items
        return array

    converted = {k: cell(v) if isinstance(v, list) else v for k, v in variables.items()}
    scipy.io.savemat(path, converted, do_compression=True)


def pages(arrays):
    stack = arrays["matrices"]
    labels = np.reshape(arrays["labels"], stack.shape[:-2]).ravel(order="F").tolist()
    return {"matrices": np.moveaxis(stack, (-2, -1), (0, 1)), "labels": labels}


def fortran(arrays):
    return arrays | {"matrices": np.asfortranarray(arrays["matrices"])}


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "fortran.npz": lambda path, arrays: np.savez(path, **fortran(arrays)),
    "packed-fortran.npz": lambda path, arrays: np.savez_compressed(path, **fortran(arrays)),
    "plain.h5": save_hdf5,
    "packed.hdf5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip"),
    "stack.zarr": save_zarr,
    "v7.mat": lambda path, arrays: save_v7(path, pages(arrays)),
    "v73.mat": lambda path, arrays: save_v73(path, pages(arrays)),
    "saved.npz": lambda path, a: save(path, gi.Ensemble(a["matrices"], a["labels"])),
    "saved.h5": lambda path, a: save(path, gi.Ensemble(a["matrices"], a["labels"])),
}


@pytest.mark.parametrize("leading", [(12,), (3, 4)])
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_archive_gives_the_same_stack(name, lazy, leading, monkeypatch):
    WRITERS[name](name, {"matrices": STACK.reshape(*leading, 3, 3), "labels": LABELS})
    if lazy:
        monkeypatch.setattr(files, "IN_MEMORY_BYTES", 400)
    e = pickle.loads(pickle.dumps(gi.load(name)))
    assert isinstance(e.source, np.ndarray) != lazy
    assert (e.labels, e.leading_shape) == (LABELS, leading)
    assert np.array_equal(e, STACK)
    assert np.array_equal(e[3:11], STACK[3:11])
    assert np.array_equal(e[[9, 2, 3]], STACK[[9, 2, 3]])


@pytest.mark.parametrize("write", [save_v7, save_v73])
def test_matlab_pages_are_never_transposed(write):
    write("pages.mat", {"X": np.dstack([A, 2 * A, 3 * A]), "rate": np.ones((1, 1))})
    write("cube.mat", {"X": np.dstack([A, 2 * A])})
    write("cell.mat", {"X": [A, 2 * A, 3 * A]})
    write("one.mat", {"X": A})
    assert gi.evaluate("ij,ik", gi.load("pages.mat")).tolist() == [58, 232, 522]
    assert gi.evaluate("ij,ik", gi.load("cube.mat")).tolist() == [58, 232]
    assert gi.evaluate("ij,ik", gi.load("cell.mat")).tolist() == [58, 232, 522]
    assert gi.evaluate("ij,ik", gi.load("one.mat")).tolist() == [58]


def test_matlab_structs_and_sparse_matrices():
    save_v7("study.mat", {"study": {"fc": np.dstack([A, 2 * A]), "words": np.array(["a", "bc"])}})
    save_v7("sparse.mat", {"S": scipy.sparse.csc_array(A)})
    assert gi.load("study.mat")["bc"].tolist() == (2 * A).tolist()
    assert gi.load("sparse.mat")["S"].toarray().tolist() == A.tolist()


def test_files_that_matlab_itself_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("needs SciPy's test data")
    # Both hold a 1 x 9 row, which reversed axes would show as 9 x 1.
    for name in ("testhdf5_7.4_GLNX86.mat", "testdouble_7.4_GLNX86.mat"):
        assert gi.load(folder / name).shape == (1, 1, 9)
    with pytest.raises(gi.InputError, match="no array"):
        gi.load(folder / "test_empty_struct.mat")


def test_one_array_for_each_label():
    arrays = {"walk": A, "labels": 2 * A, "matrices": 3 * A.astype(np.int8)}
    np.savez("words.npz", **arrays)
    e = gi.load("words.npz")
    assert (e.labels, np.asarray(e).tolist()) == (
        list(arrays),
        [a.tolist() for a in arrays.values()],
    )


def test_labels_as_an_attribute_of_a_stack_in_a_group():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("study/fc", data=STACK).attrs["labels"] = LABELS
    assert gi.load("a.h5").labels == LABELS


def test_npy_flavours():
    np.save("a.npy", np.asfortranarray(A.astype(">i2")))
    assert np.asarray(gi.load("a.npy")).tolist() == [A.tolist()]


def test_bfloat16_needs_no_torch(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [0, 8]}}).encode()
    bits = struct.pack("<4H", 0x3F80, 0xC000, 0x3F00, 0x4780)
    (tmp_path / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bits)
    e = gi.load("w.safetensors")
    assert e["w"].tolist() == [[1, -2], [0.5, 65536]]
    assert e.epsilon == 2**-7
    assert gi.evaluate("ij", e).tolist() == [65535.5]


def test_tensors_are_selected_by_pattern_in_natural_order(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "vocab.txt").write_text("the\n")
    safetensors.save_file({"l.10.q": 2 * A, "l.10.bias": A[0]}, "model/a.safetensors")
    safetensors.save_file({"l.2.q": A, "wide": np.eye(3), "all": STACK}, "model/b.safetensors")
    e = gi.load("model", select="l.*.q")
    assert (e.labels, np.asarray(e).tolist()) == (
        ["l.2.q", "l.10.q"],
        [A.tolist(), (2 * A).tolist()],
    )
    assert np.array_equal(gi.load("model", select="all"), STACK)
    for pattern, cause in [("l.*", "mixed sizes.*'l.10.bias'"), ("x*", "no array matches")]:
        with pytest.raises(gi.InputError, match=cause):
            gi.load("model", select=pattern)


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": STACK, "y": STACK[:2]}, r"several arrays.*'x' \(12 x 3 x 3\), 'y' \(2 x 3 x 3\)"),
        ({"a": A, "b": np.eye(3)}, r"mixed sizes: 'a' \(2 x 2\), 'b' \(3 x 3\)"),
        ({"a": A, "b": A, "c": np.ones((2, 3))}, "several arrays could be meant"),
        ({"matrices": STACK[:2], "labels": ["a", "a"]}, "'a' came twice"),
        ({"matrices": STACK, "labels": ["a"]}, "1 labels for 12"),
        ({"matrices": STACK + 1j}, "complex"),
        ({"matrices": STACK, "notes": np.array([Trap()])}, "'notes' holds pickled"),
        ({}, "no array"),
    ],
)
def test_faults_name_the_file_and_the_array(arrays, cause, tmp_path):
    np.savez("bad.npz", **arrays)
    with pytest.raises(gi.InputError, match=f"^bad.npz: .*{cause}"):
        gi.load("bad.npz")
    assert not (tmp_path / "unpickled").exists()


def test_other_pickles_are_refused(tmp_path):
    np.save("a.npy", np.array([Trap()]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Trap()))
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Trap()))
    for name in ("a.npy", "a.pkl", "a.pt"):
        with pytest.raises(gi.InputError, match="never loaded"):
            gi.load(name)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "name", ["a.npy", "a.safetensors", "plain.npz", "plain.h5", "v7.mat", "v73.mat"]
)
def test_a_truncated_file_is_named(name, tmp_path):
    writers = {
        "a.npy": lambda p, a: np.save(p, STACK),
        "a.safetensors": lambda p, a: safetensors.save_file({"a": STACK}, p),
    }
    (WRITERS | writers)[name](name, {"matrices": STACK, "labels": LABELS})
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    with pytest.raises(gi.InputError, match=f"^{name}: .*truncated"):
        gi.load(name)


def test_a_header_that_claims_too_much_is_refused():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 1000, 1000)}
    with open("a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("matrices", header["shape"], "f8", chunks=(1, 1000, 1000))
    for name in ("a.npy", "a.npz", "a.h5"):
        with pytest.raises(gi.InputError, match=r"shape \(1000000000, 1000, 1000\)"):
            gi.load(name)


def test_a_lost_zarr_chunk_is_reported(tmp_path, caplog):
    zarr.create_array("a.zarr", data=STACK, chunks=(4, 3, 3))
    (tmp_path / "a.zarr/c/1/0/0").unlink()
    gi.load("a.zarr")
    assert "1 of 3 chunks are not stored" in caplog.text


def test_a_missing_extra_says_how_to_get_it(monkeypatch):
    save_hdf5("a.h5", {"matrices": STACK})
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(gi.InputError, match=r"needs h5py.*pip install '.\[hdf5\]'"):
        gi.load("a.h5")


def test_open_datasets_stream_too():
    save_hdf5("a.h5", {"matrices": STACK})
    with h5py.File("a.h5") as file:
        assert np.array_equal(gi.evaluate("ij,ik", file["matrices"]), gi.evaluate("ij,ik", STACK))


def test_linked_hdf5_arrays_are_read():
    with h5py.File("other.h5", "w") as file:
        file["x"] = 2 * A
    with h5py.File("links.h5", "w") as file:
        file["a"] = A
        file["b"], file["c"] = file["a"], h5py.SoftLink("/a")
        file["d"] = h5py.ExternalLink("other.h5", "x")
    assert np.array_equal(gi.load("links.h5"), [A, A, A, 2 * A])


def test_arrays_appended_to_a_npy_file_are_not_dropped():
    with open("two.npy", "wb") as file:
        np.save(file, A)
        np.save(file, A)
    with pytest.raises(gi.InputError, match="bytes follow the array"):
        gi.load("two.npy")


def test_one_matrix_among_other_variables():
    scipy.io.savemat("m.mat", {"X": A, "times": np.arange(5.0)})
    assert np.array_equal(gi.load("m.mat"), [A])
    np.savez("m.npz", matrices=A, labels=["eat"])
    assert gi.load("m.npz").labels == ["eat"]
    np.savez("words.npz", eat=A, matrices=A, D=2)
    with pytest.raises(gi.InputError, match="several arrays could be meant"):
        gi.load("words.npz")


def test_an_index_of_entries_is_not_taken_for_positions():
    with pytest.raises(gi.InputError, match="one axis"):
        gi.Ensemble(STACK)[0, 1]


def test_names_that_could_be_of_nodes_label_no_matrix():
    assert gi.load(Path(__file__).parent / "inputs/region-names.mat").labels is None
    save_v7("m.mat", {"Z": np.dstack([A, A, A]), "names": ["left", "right"]})
    assert list(gi.load("m.mat").nodes) == [["left", "right"]] * 2


def test_a_cell_of_labels_has_the_axes_of_the_pages():
    pages = np.multiply.outer(A, [[11, 12, 13], [21, 22, 23]])
    labels = np.array([["11", "12", "13"], ["21", "22", "23"]], object)
    for cell in (labels, labels.ravel(order="F")):
        scipy.io.savemat("m.mat", {"A": pages, "labels": cell})
        e = gi.load("m.mat")
        assert [int(label) for label in e.labels] == np.asarray(e)[:, 0, 0].tolist()


def test_each_hdf5_dataset_has_its_own_labels_whatever_else_is_there():
    with h5py.File("a.h5", "w") as file:
        for name in "xy":
            file.create_dataset(name, data=STACK[:2]).attrs["labels"] = [name + "1", name + "2"]
        file["gone"] = h5py.SoftLink("/nowhere")
        file["away"] = h5py.ExternalLink("absent.h5", "x")
    assert gi.load("a.h5", select="y").labels == ["y1", "y2"]


def test_netcdf_packing_and_coordinates_are_applied():
    with h5py.File("a.nc", "w") as file:
        packed = file.create_dataset("c", data=np.array([[2, -99], [4, 3]], "i2"))
        packed.attrs.update(scale_factor=0.5, add_offset=1.0, _FillValue=np.int16(-99))
        for axis, names in enumerate(([7, 5], [5, 7])):
            file[f"axis{axis}"] = names
            file[f"axis{axis}"].make_scale()
            packed.dims[axis].attach_scale(file[f"axis{axis}"])
    e = gi.load("a.nc", diagonal=0)
    assert (e[0].tolist(), e.resolution) == ([[0, 2], [2.5, 0]], 0.5)
    assert np.isnan(gi.load("a.nc")[0][0, 0])


def test_hdf5_that_cannot_be_read_whole_is_refused():
    save_hdf5("part.h5", {"x": STACK})
    layout = h5py.VirtualLayout(STACK.shape, float)
    layout[:] = h5py.VirtualSource("part.h5", "x", STACK.shape)
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
        packed = file.create_dataset("y", (2, 2), float, compression=399, allow_unknown_filter=True)
        packed.id.write_direct_chunk((0, 0), bytes(8))
    assert np.array_equal(gi.load("a.h5", "x"), STACK)
    Path("part.h5").unlink()
    for name, cause in [("x", r"part\.h5 is gone"), ("y", "hdf5plugin")]:
        with pytest.raises(gi.InputError, match=cause):
            gi.load("a.h5", name)


def test_unwritten_chunks_in_a_zarr_shard_are_counted(caplog):
    zarr.create_array("a.zarr", shape=(12, 3, 3), dtype=float, chunks=(1, 3, 3), shards=(8, 3, 3))[
        :3
    ] = STACK[:3]
    gi.load("a.zarr")
    assert "9 of 12 chunks are not stored" in caplog.text


@pytest.fixture
def checkpoint(tmp_path):
    shards = {f"model-0000{k}-of-00002.safetensors": k for k in (1, 2)}
    index = {}
    for shard, k in shards.items():
        tensors = {f"l.{k}.query.weight": k * A, f"l.{k}.key.weight": A, f"l.{k}.query.bias": A[0]}
        safetensors.save_file(tensors, shard)
        index |= dict.fromkeys(tensors, shard)
    safetensors.save_file({"other.query.weight": A}, "consolidated.safetensors")
    Path("model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    return tmp_path


def test_a_checkpoints_index_is_followed(checkpoint):
    for place in (checkpoint, "model.safetensors.index.json"):
        assert gi.load(place, "*query.weight").labels == ["l.1.query.weight", "l.2.query.weight"]
    Path("model-00002-of-00002.safetensors").unlink()
    with pytest.raises(gi.InputError, match=r"00002-of-00002\.safetensors: no such file"):
        gi.load(checkpoint, "*query.weight")


def test_each_name_has_a_selection_and_the_wildcard_pairs_them(checkpoint, capsys):
    arrays = gi.load(checkpoint, {"Q": "l.*.query.weight", "b": "l.*.query.bias"})
    assert (arrays["Q"].labels, arrays["b"].labels) == (["1", "2"], ["1", "2"])
    assert tuple(arrays["Q"].spaces) == ("row", "column")
    assert gi.evaluate("b_i Q_ij", arrays).tolist() == [17, 34]
    line = ["evaluate", "--observable", "Q_ij K_ij", "--format", "csv"]
    for data in (["."], ["Q=.", "K=."]):
        assert app.run([*line, *data, "--select", "Q=*query.weight", "--select=K=*key.weight"]) == 0
        assert capsys.readouterr().out.split()[-2:] == ["l.1,30.0", "l.2,60.0"]
    assert app.run([*line, "Q=.", "K=.", "--select", "*query.w*", "--select", "*key*"]) == 2
    assert "--select Q=GLOB --select K=GLOB" in capsys.readouterr().err


@pytest.mark.parametrize("read", [gi.load, gi.load_vectors, gi.load_pairs])
def test_other_formats_are_called_by_their_names(read):
    with zipfile.ZipFile("a.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    Path("a.kv").write_bytes(pickle.dumps(Trap()))
    for name, cause in [("a.xlsx", "workbook.*CSV"), ("a.kv", "pickle.*save_word2vec_format")]:
        with pytest.raises(gi.InputError, match=cause):
            read(name)


@pytest.mark.filterwarnings("ignore:.*Zarr")
@pytest.mark.parametrize("version", [2, 3])
def test_xarrays_coordinates_in_zarr_name_the_nodes_and_matrices(version):
    coordinates = {"scan": ["u", "v"], "row": ["a", "b"], "column": ["b", "a"]}
    scans = pytest.importorskip("xarray").DataArray([A, 2 * A], coordinates, name="fc")
    scans.to_zarr("a.zarr", zarr_format=version)
    assert gi.load("a.zarr")["v"].tolist() == [[4, 2], [8, 6]]
