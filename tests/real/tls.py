"""A throwaway certificate, and a real nginx on loopback that ends TLS with it."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from serve.provider import until

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

# Nothing of the machine's own nginx is read or written.
_AROUND = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    {server}
}}
"""


def certificate(folder: Path, name: str = "other.test") -> tuple[Path, Path]:
    """The files of a certificate for this name and 127.0.0.1, which is its own authority, and of its key."""
    files = folder / "certificate.pem", folder / "key.pem"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name},IP:127.0.0.1"]
    command = ["openssl", "req", *kind, *names, "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files


def free_port() -> int:
    """For a server whose address must be known before it starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def nginx(folder: Path, server: str) -> Iterator[None]:
    """Run nginx in this folder, with one `server` block."""
    (folder / "nginx.conf").write_text(_AROUND.format(server=server))
    command = [NGINX, "-p", os.fspath(folder), "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as process:
        try:
            # It writes this file once it listens.
            until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, (folder / "error.log").read_text()
            yield
        finally:
            process.terminate()
