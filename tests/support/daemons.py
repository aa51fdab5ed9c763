"""Long-running commands on loopback ports of the system's choosing."""

import datetime
import ipaddress
import re
import subprocess
import sys
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.server import COMMAND, environment, wait_for


class Daemon:
    """Started when `ready` appears in its output; `address` is that pattern's group."""

    def __init__(self, home, argv, ready, **variables):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self._ready = ready
        self.process = subprocess.Popen(
            list(map(str, argv)),
            env=environment(home, **variables),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    @property
    def address(self):
        wait_for(lambda: self.process.poll() is not None or re.search(self._ready, self.log), 60)
        found = re.search(self._ready, self.log)
        assert found, self.log
        return found[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()


def controller(home, *flags, listen="127.0.0.1:0", **variables):
    argv = [COMMAND, "controller", "--listen", listen, *flags]
    return Daemon(home, argv, r"listening on (\S+)\n", **variables)


def http_server(home, *flags, **variables):
    argv = [COMMAND, "--transport", "http", "--port", "0", *flags]
    return Daemon(home, argv, r"Serving MCP on (\S+)/mcp", **variables)


def dask(home, role, *flags, **variables):
    own = {
        "scheduler": ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"],
        "worker": ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"],
    }
    argv = [sys.executable, "-m", "dask", role, *flags, *own[role], "--no-dashboard"]
    return Daemon(home, argv, r"(?:Scheduler at|Registered to): +(\S+)\n", **variables)


def make_certificate(folder):
    """Self-signed, for 127.0.0.1, so it is its own authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    here = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(here, False).add_extension(x509.BasicConstraints(True, 0), True)
    paths, pem = (folder / "cert.pem", folder / "key.pem"), serialization.Encoding.PEM
    paths[0].write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    paths[1].write_bytes(secret)
    return paths
