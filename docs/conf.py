"""How Sphinx builds this manual: ``sphinx-build -W docs build/manual``."""

import posydon_tracks

project = "Tracks and importance sampling for POSYDON"
release = posydon_tracks.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 600

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_title = project
html_show_copyright = False
