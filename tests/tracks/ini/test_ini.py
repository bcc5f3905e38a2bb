import ast
import configparser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile

SAMPLE = """\
# My run, 5 Msun and up
[step]
  import = ['a', 'b']  # mine
    # below the key
  count = 2_000_000

[extra_hooks]
  import_1 = ['m', 'One']
  import_3 = ['m', 'Three']
;;; Output ;;;
[output]
  extra = {'a': 'string'}  # a # in a comment
  short = ['#not a comment']
  open = ['x',
          #'y',
          'z'  # no comma
         ]
  names = [
           'state',
           #'time',
          ]
"""


def as_posydon_reads(text):
    parser = configparser.ConfigParser()
    parser.optionxform = str
    parser.read_string(text.replace("\r\n", "\n"))
    return {s: {k: ast.literal_eval(v) for k, v in parser[s].items()} for s in parser.sections()}


def comments(text):
    words = ("# My run", "# mine", "# below", ";;; Output", "# a # in", "#'y'", "# no c", "#'time'")
    return [word for word in words if word in text]


texts = st.text(st.characters(codec="utf-8"), max_size=12)
edits = st.one_of(
    st.tuples(
        st.just("set"),
        st.sampled_from([("step", "import"), ("step", "new"), ("fresh", "key"), ("step", "count")]),
        st.one_of(texts, st.none(), st.integers(), st.lists(texts, max_size=3)),
    ),
    st.tuples(st.just("set"), st.just(("output", "open")), st.lists(texts, max_size=2)),
    st.tuples(
        st.just("add_to_list"),
        st.tuples(st.just("output"), st.sampled_from(["short", "open", "names", "absent"])),
        st.lists(texts, min_size=1, max_size=3),
    ),
    st.tuples(
        st.just("add_to_dict"),
        st.just(("output", "extra")),
        st.dictionaries(texts, texts, max_size=2),
    ),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(edits, max_size=5), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_edits_change_only_their_value_and_can_be_repeated(steps, newline, final_newline):
    ini = IniFile((SAMPLE if final_newline else SAMPLE.rstrip()).replace("\n", newline))
    expected = as_posydon_reads(SAMPLE)
    for method, (section, key), value in steps:
        getattr(ini, method)(section, key, value)
        once = ini.text
        getattr(ini, method)(section, key, value)
        assert ini.text == once
        old = expected.setdefault(section, {}).get(key)
        if method == "add_to_list":
            value = [*(old or []), *(v for v in dict.fromkeys(value) if v not in (old or []))]
        elif method == "add_to_dict":
            value = value | old
        expected[section][key] = value
    assert as_posydon_reads(ini.text) == expected
    assert comments(ini.text) == comments(SAMPLE)
    assert "\n" not in ini.text.replace(newline, "")


def test_a_hook_takes_the_lowest_free_number_once():
    ini = IniFile(SAMPLE)
    ini.add_hook("ours", "Hook", {"path": "50%.ini"})
    ini.add_hook("ours", "Hook", {"path": "60%.ini"})
    assert as_posydon_reads(ini.text)["extra_hooks"] == {
        "import_1": ["m", "One"],
        "import_3": ["m", "Three"],
        "import_2": ["ours", "Hook"],
        "absolute_import_2": None,
        "kwargs_2": {"path": "60%.ini"},
    }


def test_a_byte_order_mark_is_dropped_and_nothing_else_changes(tmp_path):
    path = tmp_path / "params.ini"
    content = SAMPLE.replace("\n", "\r\n").encode()
    path.write_bytes(b"\xef\xbb\xbf" + content)
    path.chmod(0o640)
    IniFile.read(path).write(path)
    assert path.read_bytes() == content
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[a]\ntarget = DCO\n", "target = 'DCO'"),
        (b"[a]\nuse_MPI = false\n", "Write False"),
        ("[a]\nx = \u2018burst\u2019\n".encode(), "curly"),
        (b"[a]\nx = 1\n  y = 2\n", "indented further"),
        (b"[a]\nx = 1 ; note\n", "starts with #"),
        (b"[a]\nx = 1\nx = 2\n", "already exists"),
        (b"[a]\nx = '5%'\n", "%%"),
        (b"[a]\nx = __import__('os')\n", "cannot be read"),
        (b"[a]\nx =\n", "cannot be read"),
        (b"x = 1\n", "no section headers"),
        ("[a]\nx = 1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_posydon_cannot_read_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "params.ini").write_bytes(content)
    with pytest.raises(InputError, match=message):
        IniFile.read(tmp_path / "params.ini")
