site_name: graphinv
site_description: Permutation invariant matrix observables in Python
theme: readthedocs
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: true
            show_source: false
            heading_level: 3
nav:
  - Quick start: index.md
  - Observables:
      - Graphs and notation: observables.md
      - Evaluation: evaluation.md
      - Rectangles, vectors and nodes: spaces.md
      - Graphs and molecules: graphs.md
      - Drawing: drawing.md
      - Geometry: geometry.md
  - Gaussian models:
      - The model: model.md
      - Formulas: formulas.md
      - Perturbation theory: perturbation.md
      - Testing for Gaussianity: gaussianity.md
      - Comparing two groups: groups.md
  - Language:
      - Lexical relations: relations.md
      - Learning matrices: learning.md
      - Offsets: offsets.md
      - Definitions: definitions.md
      - Roles: roles.md
  - Data and other tools:
      - Commands: commands.md
      - Formats: formats.md
      - Large data: scale.md
      - scikit-learn: scikit-learn.md
      - PyTorch, JAX and GPUs: pytorch-jax.md
  - Reference:
      - API: api.md
      - Performance: performance.md
      - Architecture: architecture.md
