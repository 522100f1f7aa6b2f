"""A stand-in for SQL Server that speaks just enough TDS 7.4 for Microsoft's JDBC driver.

It runs no SQL. It answers from the tables below, and prints each statement and the parameters that came with it.
So it shows what the driver and Ladle do, and nothing of what the real server does.

It prints `port N` once it listens on the loopback address.
"""

import datetime
import re
import socket
import struct
import threading
from typing import NamedTuple

Value = int | str | bytes | None

BATCH, CALL, REPLY, CANCEL, LOGIN, PRELOGIN = 1, 3, 4, 6, 0x10, 0x12
EXECUTE_SQL, EXECUTE, PREPARE_AND_EXECUTE, UNPREPARE = 10, 12, 13, 15
DONE, DONE_PROCEDURE, DONE_IN_PROCEDURE = 0xFD, 0xFE, 0xFF
MORE, HAS_COUNT, CANCELLED, MORE_CALLS = 0x01, 0x10, 0x20, 0x80
SELECT_COMMAND, UPDATE_COMMAND, EXECUTE_COMMAND = 0xC1, 0xC5, 0xE0
INTEGER, DATE, TIME, DATETIME2, DATETIMEOFFSET, DATETIME, VARCHAR, NVARCHAR = b"\x26\x28\x29\x2a\x2b\x6f\xa7\xe7"
NO_LENGTH = 0xFFFF
LATIN1_COLLATION = bytes.fromhex("0904d00034")
VERSION = bytes([15, 0, 7, 208])

TYPES = {
    "int": bytes([INTEGER, 4]),
    "bigint": bytes([INTEGER, 8]),
    "varchar": struct.pack("<BH", VARCHAR, 5) + LATIN1_COLLATION,
    "nvarchar": struct.pack("<BH", NVARCHAR, 200) + LATIN1_COLLATION,
    "date": bytes([DATE]),
    "time": bytes([TIME, 7]),
    "datetime": bytes([DATETIME, 8]),
    "smalldatetime": bytes([DATETIME, 4]),
    "datetime2": bytes([DATETIME2, 7]),
    "datetimeoffset": bytes([DATETIMEOFFSET, 7]),
}


def date(text: str) -> bytes:
    return (datetime.date.fromisoformat(text).toordinal() - 1).to_bytes(3, "little")


def time(text: str) -> bytes:
    clock, _, fraction = text.partition(".")
    hours, minutes, seconds = map(int, clock.split(":"))
    ticks = (hours * 3600 + minutes * 60 + seconds) * 10**7 + int(fraction.ljust(7, "0"))
    return ticks.to_bytes(5, "little")


def datetime2(text: str) -> bytes:
    day, clock = text.split()
    return time(clock) + date(day)


def datetimeoffset(in_utc: str, minutes_east: int) -> bytes:
    return datetime2(in_utc) + struct.pack("<h", minutes_east)


class Table(NamedTuple):
    columns: dict[str, str]
    rows: list[tuple[Value, ...]]


TABLES = {
    "offsets": Table(
        {"id": "int", "at": "datetimeoffset"},
        [
            (1, datetimeoffset("2024-03-01 04:30:00", 330)),
            (2, datetimeoffset("2024-03-01 18:00:00.1234567", -480)),
            (3, datetimeoffset("1500-06-01 12:00:00", 60)),
            (4, None),
        ],
    ),
    "times": Table(
        {"id": "int", "at": "datetime2", "day": "date", "clock": "time"},
        [
            (1, datetime2("0001-01-01 00:00:00"), date("0001-01-01"), time("12:30:00.123456")),
            (2, datetime2("1500-06-01 10:00:00.5"), date("1500-06-01"), time("23:59:59.9999")),
            (3, datetime2("2024-03-10 02:30:00"), date("9999-12-31"), time("00:00:00")),
            (4, None, None, None),
        ],
    ),
    # A datetime counts the days from 1900, and the 300ths of a second.
    "ticks": Table({"k": "datetime", "v": "int"}, [(struct.pack("<iI", 45_290, 43_201 * 300 + 1), 1)]),
    "minutes": Table({"id": "int", "at": "smalldatetime"}, []),
    "names": Table({"id": "int", "narrow": "varchar", "wide": "nvarchar"}, []),
    # Its statements give no counts, as under SET NOCOUNT ON.
    "uncounted": Table({"id": "int", "v": "int"}, [(1, 0), (2, 0)]),
}


def short_text(text: str) -> bytes:
    return bytes([len(text)]) + text.encode("utf-16le")


def token(kind: int, body: bytes) -> bytes:
    return struct.pack("<BH", kind, len(body)) + body


def done(kind: int = DONE, status: int = 0, command: int = 0, rows: int = 0) -> bytes:
    return struct.pack("<BHHQ", kind, status, command, rows)


def cell(type_name: str, value: Value) -> bytes:
    if isinstance(value, str):
        data = value.encode("utf-16le")
        return struct.pack("<H", len(data)) + data
    if isinstance(value, int):
        value = value.to_bytes(TYPES[type_name][1], "little", signed=True)
    return b"\0" if value is None else bytes([len(value)]) + value


def result(table: Table, is_in_a_call: bool) -> bytes:
    reply = struct.pack("<BH", 0x81, len(table.columns))
    for name, type_name in table.columns.items():
        reply += struct.pack("<IH", 0, 9) + TYPES[type_name] + short_text(name)
    for row in table.rows:
        reply += b"\xd1" + b"".join(map(cell, table.columns.values(), row))
    if is_in_a_call:
        return reply + done(DONE_IN_PROCEDURE, HAS_COUNT | MORE, SELECT_COMMAND, len(table.rows))
    return reply + done(DONE, HAS_COUNT, SELECT_COMMAND, len(table.rows))


def query(sql: str, parameters: list[Value]) -> Table | None:
    """The result of a statement, or None if it has none."""
    if re.search(r"sp_(columns|pkeys)", sql):
        return Table({f"c{number}": "nvarchar" for number in range(32)}, [])
    if "COLLATIONPROPERTY" in sql:
        return Table({"name": "nvarchar", "page": "int"}, [("narrow", 1252), ("wide", 1252)])
    if "SCHEMA_NAME" in sql:
        return Table({"name": "nvarchar"}, [("dbo",)])
    if "EngineEdition" in sql:
        return Table({"edition": "int"}, [(3,)])
    if "sys." in sql:
        return Table({"one": "int"}, [])
    named = re.match(r"SELECT .* FROM \[(\w+)\]", sql)
    if not named:
        return None
    columns, rows = TABLES[named[1]]
    if "1 = 0" in sql:
        rows = []
    if sql.startswith("SELECT COUNT"):
        return Table({"rows": "bigint"}, [(len(rows),)])
    if sql.startswith("SELECT 1 "):
        return Table({"one": "int"}, [(1,) for row in rows if parameters in ([], [row[0]])])
    return Table(columns, rows)


class Message:
    """A request, read from its start."""

    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, length: int) -> bytes:
        taken, self.rest = self.rest[:length], self.rest[length:]
        return taken

    def number(self, length: int) -> int:
        return int.from_bytes(self.take(length), "little")

    def skip_headers(self) -> None:
        self.take(self.number(4) - 4)

    def text(self) -> str | None:
        is_in_chunks = self.number(2) == NO_LENGTH
        self.take(len(LATIN1_COLLATION))
        if not is_in_chunks:
            length = self.number(2)
            return None if length == NO_LENGTH else self.take(length).decode("utf-16le")
        if self.take(8) == b"\xff" * 8:
            return None
        data = b""
        while length := self.number(4):
            data += self.take(length)
        return data.decode("utf-16le")

    def parameter(self) -> Value:
        """A number or a text. Of any other type, its code and its bytes."""
        self.take(2 * self.number(1) + 1)
        kind = self.number(1)
        if kind == NVARCHAR:
            return self.text()
        if kind != DATE:
            self.take(1)
        data = self.take(self.number(1))
        if not data:
            return None
        return int.from_bytes(data, "little", signed=True) if kind == INTEGER else bytes([kind]) + data

    def call(self) -> tuple[int | str, list[Value]]:
        """A procedure by its number or its name, and its parameters."""
        length = self.number(2)
        procedure = self.number(2) if length == NO_LENGTH else self.take(2 * length).decode("utf-16le")
        self.take(2)
        parameters = []
        while self.rest and self.rest[0] != 0xFF:
            parameters.append(self.parameter())
        self.take(1)
        return procedure, parameters


def log(sql: str, parameters: list[Value]) -> None:
    shown = "|".join("NULL" if value is None else str(value) for value in parameters)
    print(f"{' '.join(sql.split())} <- {shown}\n", end="", flush=True)


class Session:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.incoming = connection.makefile("rb")
        self.prepared: list[str] = []

    def serve(self) -> None:
        with self.connection, self.incoming:
            data = b""
            while len(header := self.incoming.read(8)) == 8:
                kind, status, length = struct.unpack(">BBH", header[:4])
                data += self.incoming.read(length - 8)
                is_last_packet = status & 1
                if is_last_packet:
                    reply = self.answer(kind, Message(data))
                    self.connection.sendall(struct.pack(">BBHHBB", REPLY, 1, len(reply) + 8, 51, 1, 0) + reply)
                    data = b""

    def answer(self, kind: int, message: Message) -> bytes:
        if kind == PRELOGIN:
            # The places of two options, and then those: the version, and that there is no encryption.
            return struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 0xFF) + VERSION + bytes([0, 0, 2])
        if kind == LOGIN:
            database = token(0xE3, b"\x01" + short_text("shop") + b"\0")
            collation = token(0xE3, b"\x07\x05" + LATIN1_COLLATION + b"\0")
            welcome = token(0xAD, b"\x01\x74\0\0\x04" + short_text("Microsoft SQL Server") + VERSION)
            packet_size = token(0xE3, b"\x04" + 2 * short_text("8000"))
            return database + collation + welcome + packet_size + done()
        if kind == BATCH:
            message.skip_headers()
            sql = message.rest.decode("utf-16le")
            log(sql, [])
            table = query(sql, [])
            return done() if table is None else result(table, is_in_a_call=False)
        if kind == CALL:
            message.skip_headers()
            reply = b""
            while message.rest:
                reply += self.call(*message.call())
                reply += done(DONE_PROCEDURE, MORE | MORE_CALLS if message.rest else 0, EXECUTE_COMMAND)
            return reply
        return done(status=CANCELLED if kind == CANCEL else 0)

    def call(self, procedure: int | str, parameters: list[Value]) -> bytes:
        returned = struct.pack("<Bi", 0x79, 0)
        if procedure == UNPREPARE:
            return returned
        if procedure == EXECUTE_SQL:
            sql, values = str(parameters[0]), parameters[2:]
        elif procedure == EXECUTE:
            sql, values = self.prepared[int(parameters[0] or 0) - 1], parameters[1:]
        elif procedure == PREPARE_AND_EXECUTE:
            sql, values = str(parameters[2]), parameters[3:]
            self.prepared.append(sql)
            returned += struct.pack("<BHBBIH", 0xAC, 0, 0, 1, 0, 0) + TYPES["int"] + cell("int", len(self.prepared))
        else:
            sql, values = str(procedure), parameters
        log(sql, values)
        if table := query(sql, values):
            return result(table, is_in_a_call=True) + returned
        if "[uncounted]" in sql:
            return returned
        return done(DONE_IN_PROCEDURE, HAS_COUNT | MORE, UPDATE_COMMAND, 1) + returned


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print("port", listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=Session(listener.accept()[0]).serve, daemon=True).start()


if __name__ == "__main__":
    main()
