"""What holds for both packages as a whole."""

import importlib
import inspect
import re
import subprocess
import sys

import pytest

import posydon_sampling
from posydon_tracks.common.errors import InputError
from tests.environment import POSYDON_SPEC, ROOT

PACKAGES = ["posydon_tracks", "posydon_sampling"]
HEAVY = {"numpy", "scipy", "h5py", "pandas", "numba", "matplotlib", "posydon"}


def modules_after(code):
    """The top-level modules that a fresh interpreter holds after running `code`."""
    report = "import sys; print(*{name.split('.')[0] for name in sys.modules}, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize("package", PACKAGES)
def test_help_imports_nothing_heavy(package):
    code = f"import contextlib, {package}.commands as c\n"
    code += "with contextlib.suppress(SystemExit): c.main(['--help'])"
    assert not modules_after(code) & HEAVY


def test_outside_the_plugin_folders_nothing_imports_posydon_and_tracks_stand_alone():
    def imports(package):
        paths = [path.relative_to(ROOT) for path in (ROOT / package).rglob("*.py")]
        kept = [path.with_suffix("").parts for path in paths if "plugin" not in path.parts]
        return "\n".join(f"import {'.'.join(parts)}" for parts in kept)

    assert not modules_after(imports("posydon_tracks")) & {"posydon", "posydon_sampling"}
    assert "posydon" not in modules_after(imports("posydon_sampling"))


def test_each_part_imports_only_those_above_it_in_the_architecture_page():
    page = (ROOT / "docs" / "architecture.md").read_text()
    order = []
    for package in PACKAGES:
        section = page.split(f"## `{package}`")[1].split("\n## ")[0]
        parts = re.findall(r"(?m)^\| `([\w/]+?)(?:/|\.py)` ", section)
        order += [f"{package}.{part.replace('/', '.')}." for part in parts]

    def place(module):
        return order.index(max((x for x in order if f"{module}.".startswith(x)), key=len))

    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        if not path.stem.startswith("__") or path.parent.name not in (*PACKAGES, "interpolation"):
            own = place(".".join(path.relative_to(ROOT).with_suffix("").parts))
            for used in re.findall(r"from (posydon_\w+\.[\w.]+)", path.read_text()):
                assert place(used) <= own, (path, used)


def public_callables(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        yield name, (value := getattr(module, name))
        for member, function in vars(value).items() if isinstance(value, type) else ():
            if not member.startswith("_") and callable(getattr(function, "__func__", function)):
                yield f"{name}.{member}", getattr(value, member)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_argument_is_documented(package):
    missing = [
        f"{name}({argument})"
        for name, value in public_callables(package)
        if name != "InputError"
        for argument in inspect.signature(value).parameters
        if argument != "self" and not re.search(rf"\b{argument}\b", value.__doc__)
    ]
    assert missing == []


@pytest.mark.skipif(POSYDON_SPEC is not None, reason="POSYDON is installed")
def test_the_calls_that_need_posydon_say_so(tmp_path):
    (ini := tmp_path / "params.ini").touch()
    for call in (
        lambda: posydon_sampling.run_population(ini),
        lambda: posydon_sampling.replay("population.h5"),
        lambda: posydon_sampling.calculate_model_weights(None, "name"),
    ):
        with pytest.raises(InputError, match="needs POSYDON"):
            call()


@pytest.mark.parametrize("package", PACKAGES)
def test_the_version_is_the_one_to_cite(package, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(f"{package}.commands").main(["--version"])
    version = capsys.readouterr().out.split()[1]
    assert version == importlib.import_module(package).__version__
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
