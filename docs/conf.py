"""Sphinx is run from the repository root, so that docs/ and vignettes/ are both sources."""

from importlib import metadata

project = "mdcp"
release = metadata.version(project)
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["docs/*.md", "vignettes/*.md", "CHANGELOG.md"]

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_rtype = False
napoleon_use_ivar = True
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 300
# A run leaves no file in the sources, and no progress bar or local path in the pages.
nb_execution_in_temp = True
nb_output_stderr = "remove"

html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["tables.css"]
html_css_files = ["tables.css"]
