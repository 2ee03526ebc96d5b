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
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

import psycopg
import redis


class MissingProgramError(Exception):
    pass


def find_program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"], "/usr/sbin"]))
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

    def execute(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(sql)

    @contextmanager
    def read_only(self):
        """As a primary that has become a standby."""
        try:
            self.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            self.execute("SELECT pg_reload_conf()")
            yield
        finally:
            self.execute("ALTER SYSTEM RESET default_transaction_read_only")
            self.execute("SELECT pg_reload_conf()")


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

        s3fs.S3FileSystem.clear_instance_cache()  # It may hold a client of an earlier server.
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


def lacking(module, folder):
    """The variables of a process that cannot import a module."""
    folder.mkdir(exist_ok=True)
    (folder / f"{module}.py").write_text(f"raise ModuleNotFoundError('No module named {module}')")
    return {"PYTHONPATH": str(folder)}


@contextmanager
def unmounted(folder):
    """Leaves an empty folder in its place, as an unmounted disk does."""
    away = folder.rename(folder.with_name(f"{folder.name}-away"))
    folder.mkdir()
    try:
        yield
    finally:
        away.replace(folder)


def set_clock(database_url, ahead_s):
    """Set the clock of one PostgreSQL database, for the sessions that start after its first use."""
    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute(f"ALTER DATABASE {db.info.dbname} SET search_path = public, pg_catalog")
        db.execute(
            "CREATE OR REPLACE FUNCTION public.statement_timestamp() RETURNS timestamptz STABLE "
            f"RETURN pg_catalog.statement_timestamp() + interval '{ahead_s} seconds'"
        )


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

    def __init__(self, log, *arguments, cwd=None, variables=(), **settings):
        self._cwd, self._variables = cwd, dict(variables)
        self.log, self._command, self.settings = Path(log), command_line(*arguments), settings

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._cwd,
                env=environment(**self.settings) | self._variables,
                stdout=log,
                stderr=log,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def workers(self):
        """The ids of the worker processes that it has started."""
        import psutil

        children = psutil.Process(self.process.pid).children()
        alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
        return [child.pid for child in alive if "take_calls" in " ".join(child.cmdline())]
