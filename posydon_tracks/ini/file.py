"""Read a POSYDON ini file, and edit single keys while every other line stays as it is."""

import ast
import configparser
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, atomic_path, require_file

HOOKS = "extra_hooks"
MAX_BYTES = 10_000_000

Sections = Mapping[str, Mapping[str, Any]]


class IniFile:
    """The lines of an ini file, and the values that POSYDON reads from them.

    Parameters
    ----------
    text : str
        The file's content, with its own line ends.
    name : str
        What error messages call the file.
    """

    def __init__(self, text: str, name: str = "the ini file") -> None:
        self.name = name
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
        self._values = self._parse()

    @classmethod
    def read(cls, path: PathLike) -> "IniFile":
        """Read a UTF-8 file. A byte-order mark, which POSYDON cannot read, is dropped."""
        require_file(path)
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large for an ini file.")
        try:
            return cls(Path(path).read_bytes().decode("utf-8-sig"), str(path))
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is not UTF-8 text (see byte {error.start}). If it is the ini file, save "
                "it as UTF-8."
            ) from None

    def write(self, path: PathLike) -> None:
        """Write the file atomically."""
        with atomic_path(path) as partial:
            partial.write_bytes(self.text.encode())

    @property
    def text(self) -> str:
        """The file's content."""
        return "".join(self._lines)

    def sections(self) -> list[str]:
        """Return the names of the sections."""
        return list(self._values)

    def section(self, name: str) -> dict[str, Any]:
        """Return the keys and values of a section that must exist."""
        if name not in self._values:
            raise InputError(f"{self.name} has no [{name}] section.")
        return dict(self._values[name])

    def as_dict(self) -> dict[str, dict[str, Any]]:
        """Return the keys and values of all sections."""
        return {name: self.section(name) for name in self._values}

    def fused_words(self) -> Iterator[tuple[str, str, str, str]]:
        """Yield the section, key and both halves wherever two quoted words lack their comma."""
        for section, keys in self._layout().items():
            for key, numbers in keys.items():
                text = " ".join(_code(self._lines[number]) for number in numbers)
                for first, second in pairwise(_QUOTED.finditer(text)):
                    are_words = all(re.fullmatch(r".\w+.", word[0]) for word in (first, second))
                    if are_words and not text[first.end() : second.start()].strip():
                        yield section, key, first[0], second[0]

    def get(self, section: str, key: str, default: Any = None) -> Any:
        """Return a value, or `default` if the key or its section is missing."""
        return self._values.get(section, {}).get(key, default)

    def set(self, section: str, key: str, value: Any, comment: str | None = None) -> None:
        """Give a key a value. A new key goes at the end of its section, above `comment`."""
        if section not in self._values:
            self._insert(len(self._lines), ["", f"[{section}]"])
        if key not in self._key_lines(section):
            self._add_key(section, key, value, comment)
        elif repr(self.get(section, key)) != repr(value):
            self._replace_value(section, key, value)

    def add_to_list(self, section: str, key: str, items: Iterable[Any]) -> None:
        """Append the items that a list lacks."""
        present = self._collection(section, key, (list, tuple)) or []
        missing = [item for item in dict.fromkeys(items) if item not in present]
        if missing:
            self._extend(section, key, [_literal(item) for item in missing], [*present, *missing])

    def add_to_dict(self, section: str, key: str, mapping: Mapping[Any, Any]) -> None:
        """Add the entries whose keys a dictionary lacks."""
        present = self._collection(section, key, (dict,)) or {}
        missing = {name: value for name, value in mapping.items() if name not in present}
        if missing:
            entries = [f"{_literal(name)}: {_literal(value)}" for name, value in missing.items()]
            self._extend(section, key, entries, present | missing)

    def add_hook(self, module: str, class_name: str, kwargs: Mapping[str, Any]) -> None:
        """Register a hook, or update its arguments if it is there already."""
        taken = {
            int(match[1]): value
            for key, value in self._values.get(HOOKS, {}).items()
            if (match := re.fullmatch(r"import_(\d+)", key))
        }
        ours = [n for n, value in taken.items() if list(value or ()) == [module, class_name]]
        # The lowest free number, since POSYDON skips hooks numbered past its count of keys.
        number = ours[0] if ours else min({*range(1, len(taken) + 2)} - taken.keys())
        self.set(HOOKS, f"import_{number}", [module, class_name])
        self.set(HOOKS, f"absolute_import_{number}", None)
        self.set(HOOKS, f"kwargs_{number}", dict(kwargs))

    def _parse(self) -> dict[str, dict[str, Any]]:
        parser = configparser.ConfigParser()
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        try:
            parser.read_file(self._lines, self.name)
            return {
                section: {key: self._evaluate(section, key, text) for key, text in keys.items()}
                for section, keys in parser.items()
                if section != parser.default_section
            }
        except configparser.InterpolationError as error:
            where = f"{self.name}, [{error.section}] {error.option}"
            raise InputError(f"{where}: write a percent sign as %%.") from None
        except configparser.Error as error:
            reason = " ".join(error.message.split())
            raise InputError(f"{self.name} is not a valid ini file: {reason}") from None

    def _evaluate(self, section: str, key: str, text: str) -> Any:
        try:
            return ast.literal_eval(text)
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            first_line, _, rest = text.partition("\n")
            if "=" in rest:
                hint = "The key below it is indented further, so it reads as part of this value."
            elif ";" in text:
                hint = "A comment after a value starts with #."
            elif text.capitalize() in ("True", "False", "None"):
                hint = f"Write {text.capitalize()}."
            elif re.search("[\u2018-\u201f]", text):
                hint = "Its quotes are curly; write straight ones."
            elif re.fullmatch(r"[A-Za-z/~][^'\"\n]*", text):
                hint = f"Text needs quotes: {key} = {text.split('#')[0].strip()!r}."
            else:
                hint = "POSYDON takes a number, quoted text, True, False, None, a list or a dict."
            raise InputError(
                f"{self.name}, [{section}] {key} = {first_line} cannot be read. {hint}"
            ) from None

    def _collection(self, section: str, key: str, kinds: tuple[type, ...]) -> Any:
        value = self.get(section, key)
        if value is not None and not isinstance(value, kinds):
            raise InputError(f"{self.name}, [{section}] {key} must be a {kinds[0].__name__}.")
        return value

    def _layout(self) -> dict[str, dict[str, list[int]]]:
        """Return the line numbers of each key, by section; the header's key is empty."""
        layout: dict[str, dict[str, list[int]]] = {}
        keys: dict[str, list[int]] = {}
        key, key_indent = "", ""
        for number, line in enumerate(self._lines):
            text = line.strip()
            if not text or text.startswith(("#", ";")):
                continue
            if key and len(_indent(line)) > len(key_indent):
                keys[key].append(number)
                continue
            if header := configparser.ConfigParser.SECTCRE.match(text):
                key, keys = "", layout.setdefault(header["header"], {})
            else:
                key, key_indent = re.split("[=:]", text)[0].rstrip(), _indent(line)
            keys[key] = [number]
        return layout

    def _key_lines(self, section: str) -> dict[str, list[int]]:
        return self._layout().get(section, {})

    def _add_key(self, section: str, key: str, value: Any, comment: str | None) -> None:
        last_key = list(self._key_lines(section).values())[-1]
        indent = _indent(self._lines[last_key[0]])
        if len(self._key_lines(section)) == 1:
            following = (line for line in self._lines[last_key[0] + 1 :] if "[" in line)
            indent = _indent(next(following, "")) + "  "
        position = last_key[-1] + 1
        # POSYDON's comments stand below their key, indented further.
        while position < len(self._lines) and re.match(
            rf"{indent}[ \t]+[#;]", self._lines[position]
        ):
            position += 1
        notes = [f"{indent}  # {line}" for line in (comment or "").splitlines()]
        self._insert(position, [f"{indent}{key} = {_literal(value)}", *notes])

    def _replace_value(self, section: str, key: str, value: Any) -> None:
        first, *continued = self._key_lines(section)[key]
        indent, ending = _indent(self._lines[first]), _ending(self._lines[first])
        # A value spread over lines shrinks to one, and its comments are kept.
        for number in reversed(continued):
            line = self._lines[number]
            note = _comment(line).strip()
            self._lines[number : number + 1] = [_indent(line) + note + _ending(line)] * bool(note)
        note = _comment(self._lines[first])
        self._lines[first] = f"{indent}{key} = {_literal(value)}{note}{ending}"
        self._values = self._parse()

    def _extend(self, section: str, key: str, entries: list[str], whole: Any) -> None:
        """Write `entries` before the closing bracket of a value that then equals `whole`."""
        numbers = self._key_lines(section).get(key, [])
        code = [_code(self._lines[number]) for number in numbers]
        if not code or not code[-1].endswith(("]", "}")):
            self.set(section, key, whole)
            return
        closing = numbers[-1]
        before = " ".join([*code[:-1], code[-1][:-1]]).rstrip()
        comma = "" if before.endswith((",", "[", "{")) else ","
        if code[-1].strip() in "]}" and not comma:
            indent = _indent(self._lines[closing]) + " "
            self._insert(closing, [f"{indent}{entry}," for entry in entries])
        else:
            line, cut = self._lines[closing], len(code[-1]) - 1
            self._lines[closing] = f"{line[:cut]}{comma} {', '.join(entries)}{line[cut:]}"
            self._values = self._parse()

    def _insert(self, position: int, lines: list[str]) -> None:
        if position and not _ending(self._lines[position - 1]):
            self._lines[position - 1] += self._newline
        self._lines[position:position] = [line + self._newline for line in lines]
        self._values = self._parse()


def _literal(value: Any) -> str:
    """Return `value` as ini text that reads back as `value`."""
    return repr(value).replace("%", "%%")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_CODE = re.compile(f"(?:{_QUOTED.pattern}|[^#])*")


def _code(line: str) -> str:
    """Return a line without its trailing comment."""
    return _CODE.findall(line)[0].rstrip()


def _comment(line: str) -> str:
    """Return a line's trailing comment with the spaces before it."""
    return line[len(_code(line)) :].rstrip()
