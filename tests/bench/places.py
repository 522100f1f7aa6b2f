"""Where a workload's files go: the local disk, a Kerberized HDFS, or the folder of a daemon."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from contenders import SERVER_URL
from databases import free_ports, service

import server

OUT = Path("out")


@dataclass
class Disk:
    environment: dict[str, str] = field(default_factory=dict)

    def clear(self) -> None:
        shutil.rmtree(OUT, ignore_errors=True)

    def fetch(self) -> Path:
        return OUT


class Hdfs(Disk):
    def shell(self, *arguments: str) -> None:
        command = ["java", "@hdfs/client.options", "org.apache.hadoop.fs.FsShell", *arguments]
        subprocess.run(command, env=os.environ | self.environment, stdout=subprocess.DEVNULL, check=True)

    def clear(self) -> None:
        super().clear()
        self.shell("-rm", "-r", "-f", "out")

    def fetch(self) -> Path:
        super().clear()
        self.shell("-get", "out", "out")
        return OUT


@contextmanager
def hdfs() -> Iterator[Disk]:
    """With privacy, and with the JVM's best compiler, which the tests do without."""
    with (
        service("kdc", *free_ports(1)) as kdc,
        service("hdfs", *free_ports(2), KDC=str(kdc), _JAVA_OPTIONS="-XX:TieredStopAtLevel=4") as folder,
    ):
        Path("hdfs").symlink_to(folder)
        options = (folder / "jvm.options").read_text()
        (folder / "client.options").write_text(options.replace("-XX:TieredStopAtLevel=1", ""))
        environment = {
            "KRB5_CONFIG": str(kdc / "krb5.conf"),
            "KRB5CCNAME": str(kdc / "alice.tickets"),
            "HADOOP_CONF_DIR": str(folder / "conf"),
            "HADOOP_CLASSPATH": str(folder / "conf"),
            "SQOOP_JAVA_OPTION": f"-Djava.security.krb5.conf={kdc}/krb5.conf",
        }
        subprocess.run(["kinit", "-kt", kdc / "alice.keytab", "alice"], env=os.environ | environment, check=True)
        yield Hdfs(environment)


@contextmanager
def daemon(ladle: Path) -> Iterator[Disk]:
    server.write_settings("daemon", {"ladle.local.roots": str(Path.cwd())})
    with server.running(ladle, "daemon") as port:
        SERVER_URL.write_text(f"http://127.0.0.1:{port}")
        yield Disk()
