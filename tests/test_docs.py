"""The manual's Python examples run, and its links lead somewhere."""

import re

import matplotlib.pyplot as plt
import pytest

from posydon_tracks.ini import IniFile
from tests.environment import ROOT, default_ini, needs_interpolators

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_POSYDON = "<!-- needs: posydon -->"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def as_case(page):
    marks = [needs_interpolators] if NEEDS_POSYDON in page.read_text() else []
    return pytest.param(page, id=str(page.relative_to(ROOT)), marks=marks)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [as_case(page) for page in PAGES if examples(page)])
def test_the_examples_of_a_page_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if NEEDS_POSYDON in page.read_text():
        IniFile.read(default_ini()).write("params.ini")
    names = {"__name__": "__main__"}
    for number, code in enumerate(examples(page), start=1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)
    plt.close("all")
    assert set(names) > {"__name__", "__builtins__"}


def test_every_link_leads_to_a_file():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert not broken
