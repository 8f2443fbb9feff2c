"""Real programs on loopback, for the TLS benchmark, the soak and the tests."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("HG_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hashgrove"
TOOLS = Path(os.environ.get("HG_TOOLS", CACHE))
HASHGROVE = BUILD / "bin/hashgrove"
MODULE_IN_BUILD = "lib/nginx/modules/ngx_http_hashgrove_module.so"
NGINX_MODULE = BUILD / MODULE_IN_BUILD
SYSTEM_NGINX = Path(os.environ.get("HG_NGINX", "/usr/sbin/nginx"))

Argument = str | int | float | Path
Environment = Mapping[str, str]


def run(*command: Argument, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    options = {"capture_output": True, "text": True, "timeout": 600, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], check=False, **options)
    if check and result.returncode != 0:
        raise RuntimeError(f"{command} ended with {result.returncode}:\n{result.stderr}")
    return result


def wait_for(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.02)


def example(page: str, name: str) -> str:
    """The code blocks of a page of the manual that are marked with this name."""
    (path,) = ROOT.glob(f"docs/*/{page}")
    text = path.read_text()
    blocks = re.findall(rf"<!-- example: {name} -->\n```\w+\n(.*?)```", text, re.DOTALL)
    if not blocks:
        raise LookupError(f"{page} has no example {name}")
    return "".join(blocks)


def replaced(text: str, changes: Mapping[str, Argument]) -> str:
    for old, new in changes.items():
        text = text.replace(old, str(new))
    return text


def tls_directives(certificate: Path) -> str:
    """For an nginx server block, with a certificate from Lab.certificate()."""
    key = certificate.with_suffix(".key")
    return f"ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key};"


def load_module(name: str) -> str:
    """The directive for one of Debian's modules, such as stream."""
    return f"load_module {SYSTEM_NGINX.parents[1]}/lib/nginx/modules/ngx_{name}_module.so;"


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def free_port() -> int:
    """A port left in TIME_WAIT, so that a server can bind it and nobody else is given it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
        return int(address[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 10


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in the kernel too."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def descriptor_count(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


@contextmanager
def running(*command: Argument, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@dataclass
class Nginx:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def workers(self) -> list[int]:
        listing = run("pgrep", "-P", self.process.pid, check=False).stdout
        return [int(pid) for pid in listing.split()]

    def reload(self) -> None:
        self.process.send_signal(signal.SIGHUP)

    def complaints(self) -> list[str]:
        lines = self.log.read_text().splitlines()
        return [line for line in lines if re.search(r"\[(warn|error|crit|alert|emerg)\]", line)]


class Lab:
    """A folder that nginx's workers can read, and an OpenSSL that can use SLH-DSA in TLS.

    `server_wrapper` and `client_wrapper` are commands that the programs run under, such as taskset.
    """

    def __init__(self, release: str = "3.6", build: Path = BUILD) -> None:
        self.build = build
        self.hashgrove = build / "bin/hashgrove"
        self.server_wrapper: Sequence[Argument] = ()
        self.client_wrapper: Sequence[Argument] = ()
        self.prefix = TOOLS / f"openssl-{release}"
        self.folder = Path(tempfile.mkdtemp(prefix="hashgrove-"))
        self.folder.chmod(0o755)
        self.socket: Path | str = self.folder / "sign.sock"
        self.keys = self.folder / "keys"
        # Only OpenSSL is replaced, of all the libraries that lie beside it.
        (self.folder / "lib").mkdir()
        for library in ("libssl.so.3", "libcrypto.so.3"):
            if (self.prefix / "lib" / library).exists():
                (self.folder / "lib" / library).symlink_to(self.prefix / "lib" / library)
        self.env = self.environment(backend="cpu")

    def close(self) -> None:
        shutil.rmtree(self.folder)

    def environment(self, **settings: Argument) -> dict[str, str]:
        options = [f"--set={name}={value}" for name, value in settings.items()]
        descriptor, config = tempfile.mkstemp(".cnf", dir=self.folder)
        with os.fdopen(descriptor, "w") as file:
            file.write(run(self.hashgrove, "config", *options).stdout)
        Path(config).chmod(0o644)
        libraries = [str(self.folder / "lib"), os.environ.get("LD_LIBRARY_PATH", "")]
        return {
            **os.environ,
            "OPENSSL_CONF": config,
            "LD_LIBRARY_PATH": ":".join(filter(None, libraries)),
            "PATH": f"{self.build / 'bin'}:{self.prefix / 'bin'}:{os.environ['PATH']}",
        }

    def openssl(self, *arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
        return run("openssl", *arguments, **{"env": self.env, "cwd": self.folder, **options})

    def certificate(self, algorithm: str, host: str = "localhost") -> Path:
        """A self-signed certificate, with its key beside it."""
        path = self.folder / f"{algorithm}-{host}.crt"
        classical = {"ECDSA": "ec -pkeyopt ec_paramgen_curve:P-256", "RSA": "rsa:2048"}
        key = classical.get(algorithm, f"SLH-DSA-{algorithm}")
        if not path.exists():
            request = (
                f"req -x509 -noenc -newkey {key} -subj /CN={host} -addext subjectAltName=DNS:{host}"
            )
            self.openssl(*request.split(), "-keyout", path.with_suffix(".key"), "-out", path)
        return path

    def held(self, certificate: Path, *users: str) -> Path:
        """The same certificate with a reference beside it, to its key in the store `keys`."""
        path = Path(shutil.copy(certificate, self.folder / f"held-{certificate.name}"))
        if not path.with_suffix(".key").exists():
            files = ("--key", certificate.with_suffix(".key"), "--out", path.with_suffix(".key"))
            allowed = [f"--allow-tls={user}" for user in users or ["nobody"]]
            env = self.environment(keys=self.keys)
            run(self.hashgrove, "key", "import", *files, *allowed, env=env)
        return path

    @contextmanager
    def service(
        self, env: Environment | None = None, *options: Argument, right: str = "--allow-tls"
    ) -> Iterator[subprocess.Popen[bytes]]:
        command = example("tls.md", "service").splitlines()[-1]
        words = replaced(
            command, {"/run/hashgrove/sign.sock": self.socket, "--allow-tls": right}
        ).split()
        with running(
            *self.server_wrapper, *words, *options, env=env or self.env, stderr=subprocess.DEVNULL
        ) as process:
            wait_for(self.status, "the service")
            yield process

    def status(self) -> dict[str, Any]:
        result = run(self.hashgrove, "status", "--socket", self.socket, "--json", check=False)
        return dict(json.loads(result.stdout or "{}"))

    @contextmanager
    def nginx(
        self,
        certificate: Path,
        env: Environment | None = None,
        *,
        workers: int = 2,
        module: bool = False,
        binary: Path = SYSTEM_NGINX,
        edit: Callable[[str], str] = lambda text: text,
    ) -> Iterator[Nginx]:
        """Runs the manual's configuration."""
        port = free_port()
        log = self.folder / f"nginx-{port}.log"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        text = (example("tls.md", "module") if module else "") + example("tls.md", "nginx")
        changes = {
            f"/usr/{MODULE_IN_BUILD}": f'"{self.build / MODULE_IN_BUILD}"',
            "worker_processes auto;": f"worker_processes {workers}; daemon off;"
            f"pid nginx-{port}.pid;"
            f"error_log {log} notice;" + ("user nobody nogroup;" if os.geteuid() == 0 else ""),
            "http {": "http { access_log off;" + temporary,
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/nginx/tls/server": str(certificate.with_suffix("")),
        }
        config = self.folder / f"nginx-{port}.conf"
        config.write_text(edit(replaced(text, changes)))
        with running(
            *self.server_wrapper,
            binary,
            "-p",
            self.folder,
            "-c",
            config,
            "-e",
            log,
            env=env or self.env,
        ) as process:
            server = Nginx(process, port, log)
            wait_for(
                lambda: process.poll() is not None or len(server.workers()) == workers, "nginx"
            )
            if process.poll() is not None:
                raise RuntimeError(log.read_text())
            yield server

    def load(
        self,
        port: int,
        certificate: Path,
        seconds: float,
        threads: int,
        connections: int,
        hang_up_every: int = 0,
    ) -> dict[str, Any]:
        """Full handshakes, each of which the client verifies."""
        shape = (seconds, threads, connections, hang_up_every)
        result = run(
            *self.client_wrapper,
            BUILD / "test/tls_load",
            port,
            certificate,
            *shape,
            env=self.env,
            timeout=seconds + 120,
        )
        return dict(json.loads(result.stdout))
