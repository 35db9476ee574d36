title: cellnb
author: The cellnb developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".venv", ".git", "_build", "notebooks", "tests", "results", "data/cache", "_run/extra"]

# book/build.py has executed the notebooks, through papermill, before Sphinx sees them.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

launch_buttons:
  binderhub_url: ""
  colab_url: ""

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinxcontrib.katex]
  config:
    bibtex_reference_style: author_year
    default_role: code
    autodoc_typehints: none
    myst_heading_anchors: 3
    # KaTeX's script ships with the book and writes MathML, so formulas need no network.
    html_math_renderer: katex
    katex_options: "output: 'mathml'"
    katex_css_path: cellnb.css
    html_static_path: [book/static]
    html_extra_path: [_run/extra]
    html_favicon: book/static/icon.svg
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
