"""Every script in examples/ runs. GRAPHINV_DOWNLOADS=1 allows downloads."""

import ast
import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = sorted((Path(__file__).resolve().parents[1] / "examples").glob("*.py"))
DOWNLOADERS = {"huggingface_hub", "sentence_transformers", "transformers"}


def small_transformer():
    """A checkpoint with BERT's names, in place of the download."""
    from safetensors.numpy import save_file

    shapes = dict.fromkeys(["self.query", "self.key", "self.value", "output.dense"], (24, 24))
    shapes = {f"attention.{name}": shape for name, shape in shapes.items()}
    shapes |= {"intermediate.dense": (40, 24), "output.dense": (24, 40)}
    rng = np.random.default_rng(0)
    tensors = {
        f"encoder.layer.{layer}.{name}.{kind}": rng.normal(0, 0.02, shape[:rank])
        for layer in range(2)
        for name, shape in shapes.items()
        for kind, rank in (("weight", 2), ("bias", 1))
    }
    save_file(tensors, "model.safetensors")
    return ["model.safetensors"]


ARGUMENTS = {"transformer_layers": small_transformer}


def required_libraries(script):
    """Those imported at the top. What a function imports may serve only a user's own file."""
    statements = ast.parse(script.read_text("utf-8")).body
    modules = [alias.name for s in statements if isinstance(s, ast.Import) for alias in s.names]
    modules += [s.module for s in statements if isinstance(s, ast.ImportFrom)]
    return {module.partition(".")[0] for module in modules}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_example_runs(script, tmp_path, monkeypatch, capsys):
    libraries = required_libraries(script)
    if missing := sorted(library for library in libraries if find_spec(library) is None):
        pytest.skip(f"needs {', '.join(missing)}")
    if libraries & DOWNLOADERS and not os.environ.get("GRAPHINV_DOWNLOADS"):
        pytest.skip("downloads a model; set GRAPHINV_DOWNLOADS=1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), *ARGUMENTS.get(script.stem, list)()])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip() or any(tmp_path.iterdir())
