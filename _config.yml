title: cellnb
author: The cellnb developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "_build", "cellnb", "notebooks", "tests", "results", "data", "_run/extra"]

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
  config:
    # Jupyter Book's own list, less sphinx_thebe, which raises an error in the browser's console.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
      - sphinxcontrib.katex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - book.term_links
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_context:
      default_mode: auto
    bibtex_reference_style: author_year
    default_role: code
    autodoc_typehints: none
    autodoc_mock_imports: [torch]
    myst_heading_anchors: 3
    # KaTeX's script ships with the book and writes MathML, so formulas need no network.
    html_math_renderer: katex
    katex_options: "output: 'mathml'"
    katex_css_path: cellnb.css
    html_static_path: [book/static, cellnb/report/static]
    html_css_files: [blocks.css]
    html_js_files: [panels.js]
    html_extra_path: [_run/extra]
    html_favicon: book/static/icon.svg
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
