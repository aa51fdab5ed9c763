"""Reading Parquet, and CSV as people save it."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from vmaf_host import CsvHeader, ToolError, csv_headers, nearest, open_regular
from vmaf_host_tinyai.models.model import notice, short_name

Rows = NDArray[np.intp]

_MAX_BYTES = 2_000_000_000
_MAX_ROWS = 20_000_000
_TITLE_BYTES = 1 << 18
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|average|avg|mean):?\s*", re.IGNORECASE)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FORMULA = r"^[=+\-@\t\r']"
_MARKED = f"^'({_FORMULA[1:]})"


class Table:
    """A Parquet or CSV table. Its header is told from title rows by the column `expected`."""

    def __init__(self, path: Path, expected: str) -> None:
        self.path = path
        self.warnings: dict[str, dict[str, str]] = {}
        with open_regular(path) as file:
            if (size := file.seek(0, 2)) > _MAX_BYTES:
                raise self._fault(f"is larger than {_MAX_BYTES // 10**9} GB", "Split it.")
            file.seek(0)
            data = file.read(size)
        self._has_decimal_commas = False
        self._is_text = not data.startswith(b"PAR1")
        try:
            if self._is_text:
                self.headers, self._columns = self._read_csv(data, expected)
            else:
                self.headers, self._columns = self._read_parquet(data)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise self._fault(
                f"cannot be read: {str(error)[:300]}",
                "Give every row the header's number of cells."
                if self._is_text
                else "The Parquet file is damaged; write it again.",
            ) from None
        self.size = len(self._columns[0]) if self._columns else 0
        del data
        _give_memory_back()

    def find(self, *names: str) -> str | None:
        """Return the header for the first of the names that has one, however it is spelt."""
        for name in names:
            exact = [header for header in self.headers if header == name]
            alike = [h for h in self.headers if short_name(h) == short_name(name)]
            if len(exact) == 1 and len(alike) > 1:
                message = f"The table has {' and '.join(alike)}; {name} was used."
                self.warnings[name] = notice("similar_columns", message)
            alike = exact or alike
            if len(alike) > 1:
                raise self._fault(
                    f"has {len(alike)} columns for {name}: {', '.join(alike)}", "Keep one of them."
                )
            if alike:
                return alike[0]
        return None

    def require(self, name: str, hint: str, code: str = "missing_column") -> str:
        if (header := self.find(name)) is None:
            raise self._no_column(name, self.headers, hint, code)
        return header

    def texts(self, header: str, rows: Rows | None = None) -> list[str]:
        """Return a column's cells as text, with an empty string for a missing value."""
        values: list[str] = self._text_column(header, rows).to_pylist()
        return values

    def cells(self, place: int) -> list[object]:
        """Return a column as it is stored: text from a CSV, and any type from Parquet."""
        column = self._columns[place]
        return list((self._unmarked(column, "") if self._is_text else column).to_pylist())

    def categories(self, header: str) -> tuple[list[bytes], Rows]:
        """Return a column's distinct texts, in UTF-8, and each row's place among them."""
        encoded = self._text_column(header, None).combine_chunks().dictionary_encode()
        _give_memory_back()
        return encoded.dictionary.cast(pa.binary()).to_pylist(), encoded.indices.to_numpy()

    def groups(self, header: str) -> tuple[list[str], Rows]:
        """Return a column's distinct names, however they are typed, and each row's place."""
        texts, places = self.categories(header)
        names: list[str] = []
        numbers: dict[str, int] = {}
        merged = []
        for text in (each.decode() for each in texts):
            merged.append(numbers.setdefault(_folded(text), len(names)))
            if len(numbers) > len(names):
                names.append(text.strip())
        return names, np.array(merged, np.intp)[places]

    def numbers(self, header: str, rows: Rows) -> NDArray[np.float64]:
        cells = column = self._column(header, rows)
        if self._has_decimal_commas:
            self._refuse_thousands(self._decoded(column, header), header, ".")
        try:
            values = column.cast(pa.float64(), safe=False)
        except pa.ArrowException:
            cells = self._decoded(column, header)
            self._refuse_thousands(cells, header, ",")
            plain = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\u2212", "-")
            values = pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None)
            values = values.cast(pa.float64())
        numbers: NDArray[np.float64] = values.to_numpy(zero_copy_only=False)
        if (bad := np.flatnonzero(~(abs(numbers) < np.finfo(np.float32).max))).size:
            cell = cells[int(bad[0])].as_py()
            cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
            first = "is empty" if cell in (None, "") else f"holds {repr(cell)[:60]}"
            raise self.gap(header, rows[bad], first)
        _give_memory_back()
        return numbers

    def gap(self, header: str, rows: Sequence[int] | Rows, first: str = "is empty") -> ToolError:
        return ToolError(
            "missing_values",
            f"{self.path} has {len(rows)} missing or unreadable value(s) in {header}; data row "
            f"{rows[0] + 1} {first}",
            "Fill those cells or remove their rows; no row is dropped silently.",
        )

    def _refuse_thousands(self, cells: pa.ChunkedArray, header: str, mark: str) -> None:
        """Refuse a column whose mark may part thousands: 1,246 among 908 and 875 is no decimal."""
        marked = cells.filter(pc.match_substring(cells, mark))
        rest = f"([^{mark}\\d]\\d*)?$"
        if (
            pc.all(pc.match_substring_regex(marked, rf"^-?[1-9]\d?[{mark}]\d{{3}}{rest}")).as_py()
            and pc.any(pc.match_substring_regex(cells, rf"^-?\d{{3}}{rest}")).as_py()
        ):
            name = "comma" if mark == "," else "point"
            raise self._fault(
                f"holds {marked[0]} in {header}, where the {name} may mark thousands",
                "Save the numbers without thousands separators.",
            )

    def _column(self, header: str, rows: Rows | None) -> pa.ChunkedArray:
        column = self._columns[self.headers.index(header)]
        return column if rows is None or len(rows) == self.size else column.take(rows)

    def _text_column(self, header: str, rows: Rows | None) -> pa.ChunkedArray:
        column = self._column(header, rows)
        if self._is_text:
            return self._unmarked(column, header)
        if column.type not in (pa.string(), pa.large_string()):
            # As Python spells them, since the split depends on every character.
            values = [None if v is None or v != v else str(v) for v in column.to_pylist()]
            column = pa.chunked_array([values], pa.string())
        return column.fill_null("")

    def _unmarked(self, column: pa.ChunkedArray, header: str) -> pa.ChunkedArray:
        return pc.replace_substring_regex(self._decoded(column, header), _MARKED, r"\1")

    def _decoded(self, column: pa.ChunkedArray, header: str) -> pa.ChunkedArray:
        try:
            return pc.utf8_trim_whitespace(column.cast(pa.string()))
        except pa.ArrowException:
            raise self._fault(
                f"holds neither numbers nor text in {header}", "Store it as one of those."
            ) from None

    def _read_parquet(self, data: bytes) -> tuple[list[str], list[pa.ChunkedArray]]:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        cells = file.metadata.num_rows * file.metadata.num_columns
        unpacked = max(8 * cells, sum(group.total_byte_size for group in groups))
        if file.metadata.num_rows > _MAX_ROWS or unpacked > _MAX_BYTES:
            raise self._fault(f"is over {_MAX_ROWS} rows, or 2 GB unpacked", "Split it.")
        table = file.read(use_threads=False)
        table.validate(full=True)
        return table.column_names, table.columns

    def _read_csv(self, data: bytes, expected: str) -> tuple[list[str], list[pa.ChunkedArray]]:
        # Left to choose among all code pages, it takes a short Western file for anything.
        found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
        if (text := found.best()) is None or b"\0" in (data := text.output())[:_TITLE_BYTES]:
            raise self._fault("is neither Parquet nor CSV", "Save it as CSV UTF-8 first.")
        del found, text
        headers, delimiter, start = self._find_header(data, expected)
        if not data[start : start + _TITLE_BYTES].strip():
            raise self._fault("has no rows", "Add the clips under the header.")
        self._has_decimal_commas = bool(
            delimiter != "," and re.search(rb"\d,\d", data[:_TITLE_BYTES])
        )
        names = [str(n) for n in range(len(headers))]
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in data,
                invalid_row_handler=lambda row: "error" if row.text.strip(",; \t\x1a") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
        if b'"' in data:
            self._refuse_swallowed_rows(columns, delimiter)
        is_used = np.zeros(len(columns[0]), bool)
        for column in columns:
            is_used |= pc.binary_length(column).to_numpy() > 0
        columns = columns if is_used.all() else [column.filter(is_used) for column in columns]
        if is_used.any() and any(_SUMMARY.fullmatch(c[-1].as_py()) for c in columns[:2]):
            raise self._fault("ends in a row of totals or averages", "Remove that row.")
        return headers, columns

    def _refuse_swallowed_rows(self, columns: list[pa.ChunkedArray], delimiter: str) -> None:
        for column in columns:
            for cell in column.filter(pc.match_substring_regex(column, "[\r\n]")).to_pylist():
                if cell.count(delimiter) >= len(columns) - 1:
                    raise self._fault(
                        f"has a quote that takes in whole rows, at {cell[:40]!r}",
                        "Remove or close that quote.",
                    )

    def _find_header(self, data: bytes, expected: str) -> tuple[list[str], str, int]:
        """Return the header's names, its delimiter, and the byte at which the rows begin."""
        lines = data[:_TITLE_BYTES].splitlines(keepends=True)
        headers = list(csv_headers(line.decode(errors="ignore") for line in lines))
        fitting = [e for e in headers if short_name(expected) in map(short_name, _names_in(e))]
        # A title may hold the word too, but it has fewer cells.
        best = max(fitting or headers, key=lambda e: sum(map(bool, e.cells)), default=None)
        names = _names_in(best) if best else []
        if not (best and fitting):
            raise self._no_column(expected, names, "", "missing_column")
        return names, best.delimiter, sum(map(len, lines[: best.line]))

    def _no_column(self, name: str, headers: list[str], hint: str, code: str) -> ToolError:
        listed = ", ".join(header[:80] for header in headers[:60] if header)
        return ToolError(
            code,
            f"{self.path} has no column {name[:80]!r}{nearest(name, headers)}",
            f"{hint} Its columns are {listed}.".lstrip(),
        )

    def _fault(self, problem: str, hint: str) -> ToolError:
        return ToolError("invalid_table", f"{self.path} {problem}", hint)


def _names_in(header: CsvHeader) -> list[str]:
    return [re.sub(_MARKED, r"\1", each) for each in header.cells]


def _folded(text: str) -> str:
    """Normalise a name or a path, which people type with other capitals, spaces and slashes."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return words and posixpath.normpath(words.replace("\\", "/"))


def _give_memory_back() -> None:
    """Release the memory that Arrow has freed and still holds, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def as_cell(value: object) -> object:
    """Mark text that a spreadsheet would run as a formula. `Table.texts` takes the mark off."""
    is_text = isinstance(value, str) and not re.match(_NUMBER, value.replace(",", "."))
    return f"'{value}" if is_text and re.match(_FORMULA, str(value)) else value
