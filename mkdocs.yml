site_name: gridrun
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
validation:
  links: { anchors: warn }
nav:
  - Getting started: index.md
  - Guides:
      - Searches: searches.md
      - Evaluating a model: evaluation.md
      - Any experiment: sweep.md
      - Results: results.md
      - Command line: command-line.md
      - Workers and clusters: clusters.md
  - The cache: cache.md
  - Speed: speed.md
  - What is shared: sharing.md
  - Compatibility: compatibility.md
  - API reference: api.md
  - Architecture: architecture.md
