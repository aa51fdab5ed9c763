"""Finding the header of a CSV file as people save it: under a title, and with any delimiter."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice

import attrs

_DELIMITERS = ",;\t|"
_TITLE_LINES, _LONGEST_LINE = 50, 100_000


@attrs.frozen
class CsvHeader:
    """One way to read one of a file's first lines as its header."""

    cells: list[str]
    delimiter: str
    line: int
    """The header's line is counted from 1, and the rows begin on the next."""

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and cells, given all the lines. It may raise csv.Error."""
        below = islice(lines, self.line, None)
        reader = csv.reader(below, delimiter=self.delimiter, skipinitialspace=True)
        for cells in reader:
            yield self.line + reader.line_num, [each.strip() for each in cells]


def csv_headers(lines: Iterable[str]) -> Iterator[CsvHeader]:
    """Yield each of the first lines as split by each delimiter, for the caller to choose from."""
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        text = line[:_LONGEST_LINE].rstrip("\r\n")
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            yield CsvHeader([each.strip() for each in cells], delimiter, number)
