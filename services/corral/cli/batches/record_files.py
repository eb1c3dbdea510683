"""The two kinds of file that hold records: a table, and a .jsonl file."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, BinaryIO

from corral.api.batches.settings import Stage
from corral.api.batches.templates import field_name
from corral.cli.batches.records import STATUS, Answers, Record, Records, as_text, properties_of
from corral.cli.batches.reports import some_of
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.formats.headers import MOST_HEADER_ROWS, Row
from corral.formats.tables import Cells, Table, has_drawings, read_table
from corral.formats.text import MIB, InputFile

_MOST_BYTES = 1024 * MIB


class TableFile(Records):
    def warnings(self) -> list[str]:
        warnings = []
        if self.file.ending == ".xlsx" and (sheets := self._table(self.file).unread_sheets):
            advice = "Save each as a file of its own"
            warnings.append(f"One sheet of {self.path} is used, and not {some_of(sheets)}. {advice}.")
        if has_drawings(self.file):
            warnings.append(
                f"{self.path} has charts, pictures or shapes, which its output may lack or change."
            )
        return warnings

    def _table(self, file: InputFile) -> Table:
        if file == self.file:
            table = read_table(file, self.fields, _MOST_BYTES, self.header_rows)
        else:
            table = read_table(file, [*self.fields, STATUS], _MOST_BYTES, self._header_rows_of_output(file))
        self._check(file, table.header.line, table.columns)
        if doubt := table.header.doubt:
            rows = len(table.header.rows)
            raise invalid(f"{file.name}: {doubt}; say which, with `header_rows: {rows}` or `{rows + 1}`.")
        return table

    def _header_rows_of_output(self, output: InputFile) -> int | None:
        """Its further rows of header are those at the top that have no answer and no status."""
        table, ours = read_table(output, [STATUS], _MOST_BYTES, 1), set(map(field_name, self.added))
        if STATUS not in table.columns:
            return self.header_rows
        columns = [at for at, name in enumerate(table.columns) if name in ours]
        rows = islice(table.rows(), MOST_HEADER_ROWS - 1)
        return 1 + len(list(takewhile(lambda row: not any(row.cells[at] for at in columns), rows)))

    def records_in(self, file: InputFile) -> Iterator[Record]:
        table = self._table(file)
        columns, ours = table.columns, {field_name(name) for name in self.added}
        others = [at for at, name in enumerate(columns) if not name or columns.count(name) > 1]
        named = [(at, name) for at, name in enumerate(columns) if at not in others]
        for line, cells, _ in table.rows():
            fields = {name: table.as_given(cells[at]) if name in ours else cells[at] for at, name in named}
            yield Record(line, fields, [cells[at] for at in others])

    def added_by(self, stage: Stage, text: str | None) -> dict[str, Any]:
        if not stage.columns:
            return {stage.name: text or ""}
        answer = json.loads(text) if text else {}
        values = {
            name: answer.get(name) if isinstance(answer, dict) else None for name in properties_of(stage)
        }
        return {
            f"{stage.name}.{name}": v if type(v) in (int, float) else as_text(v) for name, v in values.items()
        }

    def _write(self, output: BinaryIO, answers: Iterator[Answers]) -> None:
        table = self._table(self.file)

        def changes(row: Row) -> Cells:
            cells: Sequence[Any] = self.added
            if row.line != table.header.line:
                outputs, status = next(answers)
                added = (self.added_by(stage, outputs.get(stage.name)) for stage in self.settings.stages)
                cells = [*(value for of_stage in added for value in of_stage.values()), status]
            return dict(enumerate(cells, len(table.columns)))

        table.write(output, changes)


class LinesFile(Records):
    def _lines(self, file: InputFile) -> Iterator[tuple[int, str]]:
        return (each for each in enumerate(map(str.strip, file.lines(_MOST_BYTES)), 1) if each[1])

    def records_in(self, file: InputFile) -> Iterator[Record]:
        for line, text in self._lines(file):
            parse_object(text, f"{file.name}, line {line}: this")
            exact = json.loads(text)  # unlike orjson, it keeps large ids whole
            fields = {field_name(name): value for name, value in exact.items()}
            self._check(file, line, fields)
            yield Record(line, fields)

    def added_by(self, stage: Stage, text: str | None) -> dict[str, Any]:
        if stage.json_schema is None or text is None:
            return {stage.name: text}
        return {stage.name: json.loads(text) if text else None}

    def _write(self, output: BinaryIO, answers: Iterator[Answers]) -> None:
        for (_, text), (outputs, status) in zip(self._lines(self.file), answers, strict=True):
            added = {
                k: v for s in self.settings.stages for k, v in self.added_by(s, outputs.get(s.name)).items()
            }
            ending = json.dumps(added | {STATUS: status}, ensure_ascii=False)
            output.write(f"{text[:-1].rstrip()}, {ending[1:]}\n".encode())  # its own fields stay as written
