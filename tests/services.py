"""Real servers on loopback, and real shotrank processes, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from types import MappingProxyType

import psycopg
import redis


class MissingProgramError(Exception):
    pass


def find_program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"]]))
    if not found:
        raise MissingProgramError(f"{name} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, timeout_s=120, ignoring=()):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except ignoring:
            pass
        time.sleep(0.1)
    raise TimeoutError(f"still not so after {timeout_s} s")


class Server:
    """A server with a port and a folder of its own, which it keeps when restarted."""

    user = None
    stop_signal = signal.SIGKILL
    variables = MappingProxyType({})

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="shotrank-"))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(
            self.command(),
            cwd=self.folder,
            user=self.user,
            env=os.environ | self.variables,
            **quiet,
        )
        try:
            eventually(self.answers, ignoring=Exception)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self, away_s=0):
        self.stop()
        time.sleep(away_s)
        self.start()


class Redis(Server):
    def command(self):
        options = f"--bind 127.0.0.1 --port {self.port} --save".split()
        return [find_program("redis-server"), *options, ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    @property
    def client(self):
        return redis.Redis.from_url(self.url)

    def answers(self):
        return self.client.ping()


class Postgres(Server):
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    stop_signal = signal.SIGQUIT  # As abrupt as a crash, but its children stop too.

    def __init__(self):
        super().__init__()
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-D", "data", "-U", "shotrank", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [find_program("initdb"), *options],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )

    def command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -k {self.folder} -N 300".split()
        return [find_program("postgres"), *options]

    def url(self, database="postgres"):
        return f"postgresql://shotrank@127.0.0.1:{self.port}/{database}"

    def answers(self):
        psycopg.connect(self.url()).close()
        return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class S3(Server):
    """SeaweedFS, listening on loopback only, with a bucket named `footage`."""

    def command(self):
        ports = [
            f"-{part}.port{kind}={self.port if (part, kind) == ('s3', '') else free_port()}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -master.volumeSizeLimitMB=64"
        off = ["-master.telemetry=false", "-s3.port.iceberg=0"]
        return [find_program("weed"), "server", *options.split(), *ports, *off]

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def filesystem(self):
        import s3fs

        endpoint_url, key, secret, *_ = self.variables.values()
        return s3fs.S3FileSystem(
            key=key, secret=secret, endpoint_url=endpoint_url, skip_instance_cache=True
        )

    def answers(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        files = self.filesystem()
        files.makedirs("footage", exist_ok=True)
        return files.pipe_file("footage/ready", b"1") or True


def environment(**settings):
    """The environment of a process with these settings and no others of shotrank's."""
    inherited = {key: it for key, it in os.environ.items() if not key.startswith("SHOTRANK_")}
    return inherited | {f"SHOTRANK_{key.upper()}": str(it) for key, it in settings.items() if it}


def command_line(*arguments):
    return [sys.executable, "-m", "shotrank_workers", *map(str, arguments)]


def shotrank(*arguments, check=True, **settings):
    """Run a command to its end."""
    done = subprocess.run(
        command_line(*arguments), env=environment(**settings), capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class Service:
    """A long-running command, such as `worker`, whose output is appended to a file."""

    def __init__(self, log, *arguments, **settings):
        self.log, self._command, self._settings = Path(log), command_line(*arguments), settings

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, env=environment(**self._settings), stdout=log, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def workers(self):
        """The ids of the worker processes that it has started."""
        import psutil

        children = psutil.Process(self.process.pid).children()
        alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
        return [child.pid for child in alive if "spawn_main" in " ".join(child.cmdline())]
