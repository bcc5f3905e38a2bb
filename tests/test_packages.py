"""What holds for both packages as a whole."""

import importlib
import subprocess
import sys

import pytest

from posydon_tracks.base.errors import InputError
from tests.environment import HAS_POSYDON, ROOT

PACKAGES = ["posydon_tracks", "posydon_sampling"]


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
    assert not modules_after(code) & {"numpy", "h5py", "pandas", "numba", "matplotlib", "posydon"}


def test_outside_the_plugin_folders_nothing_imports_posydon_and_tracks_stand_alone():
    def imports(package):
        paths = [path.relative_to(ROOT) for path in (ROOT / package).rglob("*.py")]
        kept = [path.with_suffix("").parts for path in paths if "plugin" not in path.parts]
        return "\n".join(f"import {'.'.join(parts)}" for parts in kept)

    assert not modules_after(imports("posydon_tracks")) & {"posydon", "posydon_sampling"}
    assert "posydon" not in modules_after(imports("posydon_sampling"))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_exists_and_is_documented(package):
    module = importlib.import_module(package)
    reference = (ROOT / "docs" / "api.md").read_text()
    for name in module._MODULES:
        assert f"`{name}" in reference
        if name in module.__all__ or HAS_POSYDON:
            assert getattr(module, name).__doc__
        else:
            with pytest.raises(InputError, match="POSYDON"):
                getattr(module, name)
