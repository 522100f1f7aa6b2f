"""The benchmark's own servers, and how to reach them."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

SERVICES = Path(__file__).resolve().parent.parent / "services"
LAUNCHERS = {
    "pg": ["postgresql", "--shared_buffers=2GB", "--max_wal_size=8GB"],
    "my": ["mariadb", "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G"],
}


@dataclass(frozen=True)
class Database:
    kind: str
    port: int
    name: str = "bench"
    has_tls: bool = False

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}/{self.name}"

    @property
    def ssl_mode(self) -> str:
        return "require" if self.has_tls else "disable"

    @property
    def url(self) -> str:
        if self.kind == "pg":
            return f"postgresql://ladle:ladle@{self.address}?sslmode={self.ssl_mode}"
        return f"mysql://ladle:ladle@{self.address}"

    @property
    def jdbc_url(self) -> str:
        """With the setting that makes a JDBC driver insert quickly."""
        if self.kind == "pg":
            return f"jdbc:postgresql://{self.address}?reWriteBatchedInserts=true&sslmode={self.ssl_mode}"
        return f"jdbc:mysql://{self.address}?rewriteBatchedStatements=true"

    def client(self, sql: str, user: str = "ladle") -> list[str]:
        """The command with which the database's own client runs `sql`."""
        if self.kind == "pg":
            return ["psql", "-XqAt", self.url.replace("ladle", user, 1), "-c", sql]
        login = ["-h127.0.0.1", f"-P{self.port}", f"-u{user}", "-pladle", self.name]
        return ["mariadb", "--no-defaults", *login, "--local-infile", "--quick", "-BNr", "-e", sql]

    def ask(self, sql: str) -> str:
        return subprocess.check_output(self.client(sql), text=True).strip()

    def loader(self, table: str, file: Path | None = None) -> list[str]:
        """The command that loads a tab-separated file, or else its stdin, on the database's bulk path."""
        if self.kind == "pg":
            return self.client(f"\\copy {table} FROM " + (f"'{file}'" if file else "pstdin"))
        return self.client(f"LOAD DATA LOCAL INFILE '{file or '/dev/stdin'}' INTO TABLE {table}")


@contextmanager
def service(launcher: str, *arguments: str, **settings: str) -> Iterator[Path]:
    """Runs a launcher of tests/services for as long as the context lasts, and gives its folder."""
    command = ["env", *(f"{name}={value}" for name, value in settings.items()), str(SERVICES / launcher), *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as process:
        assert process.stdout is not None
        line = process.stdout.readline()
        if not line.startswith("ready "):
            raise SystemExit(f"{launcher} did not start: {line}{process.stdout.read()}")
        yield Path(line.removeprefix("ready ").rstrip("\n"))


def free_ports(count: int) -> list[str]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(probe.getsockname()[1]) for probe in probes]


@contextmanager
def start(kind: str, *options: str, **settings: str) -> Iterator[Database]:
    database = Database(kind, int(free_ports(1)[0]))
    launcher, *tuning = LAUNCHERS[kind]
    with service(launcher, str(database.port), *tuning, *options, **settings):
        catalogue = Database(kind, database.port, "postgres" if kind == "pg" else "mysql")
        # The benchmark creates its databases, and tunes the server.
        promotion = "ALTER USER ladle SUPERUSER" if kind == "pg" else "GRANT ALL ON *.* TO ladle@'127.0.0.1'"
        subprocess.check_call(catalogue.client(promotion, user="admin"))
        catalogue.ask(f"CREATE DATABASE {database.name}")
        yield database
