"""A stand-in for GitHub on loopback: the real `git http-backend` and a Git LFS server, behind a proxy's CONNECT.

It is run in a folder with `hub`, `cert.pem` and `key.pem`, and prints its port. It answers for every host itself, and
connects to none. A repository with a file `private` beside it takes only the password in that file, and one with a file
`moved` redirects to the host named there. Each request's host and password are added to `asked`.
"""

import base64
import gzip
import json
import os
import socket
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain("cert.pem", "key.pem")


class Forge(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    connection: socket.socket

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        Forge(TLS.wrap_socket(self.connection, server_side=True), self.client_address, self.server)
        self.close_connection = True

    def answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        host = self.headers["Host"]
        password = base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode().partition(":")[2]
        with Path("asked").open("a") as log:
            log.write(f"{host} {password or '-'} {self.path}\n")
        name, _, inner = self.path.partition(".git/")
        private, moved = (Path(f"hub{name}.{kind}") for kind in ("private", "moved"))
        is_let_in = not private.exists() or password == private.read_text()
        if moved.exists() and moved.read_text() != host and (is_let_in or password):
            self.answer(302, headers={"Location": f"https://{moved.read_text()}{self.path}"})
        elif not is_let_in or not Path(f"hub{name}.git").exists():
            self.answer(401, headers={"WWW-Authenticate": 'Basic realm="forge"'})
        elif inner == "info/lfs/objects/batch":
            self.batch(f"https://{host}{name}.git/large", json.loads(body)["objects"])
        elif inner.startswith("large/"):
            oid = inner.removeprefix("large/")
            self.answer(200, Path(f"hub{name}.git/.git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}").read_bytes())
        else:
            self.git(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)

    def do_POST(self) -> None:
        self.do_GET()

    def batch(self, base: str, objects: list[dict[str, object]]) -> None:
        offered = [{**one, "actions": {"download": {"href": f"{base}/{one['oid']}"}}} for one in objects]
        self.answer(200, json.dumps({"objects": offered}).encode(), {"Content-Type": "application/vnd.git-lfs+json"})

    def git(self, body: bytes) -> None:
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(Path("hub").resolve()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        backend = ["git", "-c", "uploadpack.allowFilter=true", "http-backend"]
        output = subprocess.run(backend, input=body, env=variables, capture_output=True, check=False).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.answer(int(headers.pop("Status", "200")[:3]), content, headers)


server = ThreadingHTTPServer(("127.0.0.1", 0), Forge)
print(server.server_port, flush=True)
server.serve_forever()
