"""What the readers of Iceberg's tables share: one spelling of each value, and a loop that takes one command a line."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

Rows = Iterable[Sequence[object]]


def spell(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return (value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value).isoformat(" ")
    if isinstance(value, bytes | bytearray):
        return "0x" + value.hex()
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{spell(key)}:{spell(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spell, value)) + "]"
    return str(value).replace("\n", "\\n")


def serve(answer: Callable[[str], Rows]) -> None:
    for command in sys.stdin:
        try:
            lines = ["row " + "|".join(map(spell, row)) for row in answer(command.strip())] + ["done"]
        except Exception as error:  # noqa: BLE001 - the test that has asked reports it
            lines = [f"failed {type(error).__name__}: " + str(error)[:3000].replace("\n", " ")]
        print("\n".join(lines), flush=True)
