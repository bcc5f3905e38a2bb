import fcntl
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import atomic_path, check_output
from posydon_tracks.common.hdf5 import (
    protect_posydon_file,
    read_arrays,
    read_versioned,
    write_arrays,
    write_versioned,
)
from tests.full_disk import file_size_limit


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError), atomic_path(path) as partial:
        partial.write_text("half")
        raise RuntimeError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("kind", "version", "message"),
    [("model", 1, "model format version 2"), ("checkpoint", 2, "not a checkpoint file")],
)
def test_a_newer_version_or_another_kind_is_refused_by_name(tmp_path, kind, version, message):
    with write_versioned(tmp_path / "file.h5", "model", 2):
        pass
    with (
        pytest.raises(InputError, match=message),
        read_versioned(tmp_path / "file.h5", kind, version),
    ):
        pass


@pytest.mark.parametrize("room", [500, 20_000, 1_000_000])
def test_a_full_disk_is_one_error_and_leaves_no_file(tmp_path, room):
    with (
        file_size_limit(room),
        pytest.raises(OSError, match=r"too large.*file\.h5"),
        write_versioned(tmp_path / "file.h5", "model", 1) as file,
    ):
        file["values"] = np.arange(200_000.0)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_names_the_text_file_too(tmp_path):
    with (
        file_size_limit(10),
        pytest.raises(OSError, match=r"too large.*/result\.csv"),
        atomic_path(tmp_path / "result.csv") as partial,
    ):
        partial.write_text("more than ten bytes")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("protected", [".", "old.csv"])
def test_a_read_only_folder_or_file_is_refused_before_any_work(tmp_path, monkeypatch, protected):
    (tmp_path / "old.csv").touch()
    # File modes do not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: not path.samefile(tmp_path / protected))
    with pytest.raises(OSError, match="read-only"):
        check_output(tmp_path / "old.csv")


def test_a_pipe_is_never_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="device or pipe"):
        check_output(tmp_path / "pipe")


def test_a_table_that_meets_a_full_disk_ends_the_program_with_its_own_status(tmp_path):
    code = """
import resource, sys, numpy, pandas
from posydon_tracks.common.stores import write_store
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    with write_store("table.h5") as store:
        store.append("rows", pandas.DataFrame(numpy.ones((20_000, 5))))
except OSError as error:
    sys.exit(str(error))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"quota full" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_population_that_another_program_has_open_is_still_protected(tmp_path):
    with h5py.File(path := tmp_path / "population.h5", "w") as file:
        file["oneline"] = [1]
    with path.open() as held, pytest.raises(InputError, match="is a population"):
        fcntl.flock(held, fcntl.LOCK_EX)
        protect_posydon_file(path)


@pytest.mark.parametrize("values", [np.arange(3000.0), np.random.default_rng(0).random(3000)])
def test_zeroed_bytes_never_pass_for_an_array(tmp_path, values):
    write_arrays(path := tmp_path / "arrays.h5", "record", 2, {"values": values})
    whole, n_refused = path.read_bytes(), 0
    with h5py.File(path) as file:
        chunk = file["values"].id.get_chunk_info(0)
    for start, size in [
        (chunk.byte_offset, chunk.size),
        *((k, 4096) for k in range(0, 9999, 4096)),
    ]:
        path.write_bytes(whole[:start] + bytes(size) + whole[start + size :])
        try:
            np.testing.assert_array_equal(read_arrays(path, "record", 2, ["values"]), [values])
        except InputError:
            n_refused += 1
    assert n_refused >= 3
