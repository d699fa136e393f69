"""A user with a scratch home and an empty environment, and a server on loopback for them to download from."""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
IS_WINDOWS = sys.platform == "win32"
# Windows programs do not start without these.
KEPT = ["SYSTEMROOT", "COMSPEC", "PATHEXT", "OS"]


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def only(paths):
    paths = list(paths)
    assert len(paths) == 1, f"expected one file, and found {paths}"
    return paths[0]


def contents(folder):
    files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert files, f"{folder} has no files"
    return files


class UserTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        self.home = self.folder("my home")
        self.temporary = self.folder("tmp")
        self.environment = {name: os.environ[name] for name in ["PATH", *KEPT] if name in os.environ} | {
            "HOME": self.home,
            "USERPROFILE": self.home,
            "APPDATA": self.home / "AppData/Roaming",
            "LOCALAPPDATA": self.home / "AppData/Local",
            **dict.fromkeys(["TMPDIR", "TMP", "TEMP"], self.temporary),
            "UV_OFFLINE": "1",
            "UV_PYTHON": sys.executable,
            "npm_config_offline": "true",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
            "npm_config_ignore_scripts": "true",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "SKILLHOLD_KEEP_PATH": "1",
        }

    def folder(self, name):
        path = self.scratch / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def runs(self, program, *arguments, exits=0, cwd=None, stdin="", **variables):
        """Returns all that the program printed."""
        environment = {name: str(value) for name, value in (self.environment | variables).items()}
        found = shutil.which(program, path=environment["PATH"]) if isinstance(program, str) else program
        self.assertIsNotNone(found, f"{program} is not on the PATH")
        done = subprocess.run(
            [found, *arguments],
            cwd=cwd or self.scratch,
            env=environment,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )
        self.assertEqual(done.returncode, exits, f"{done.args}\n{done.stdout}")
        return done.stdout

    def serves(self, folder):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def runs_powershell(self, shell, script, **options):
        """As `irm URL | iex` does. An error is printed plainly, since PowerShell would wrap its lines."""
        command = "try { Get-Content -Raw -LiteralPath $env:SCRIPT | iex } catch { Write-Host $_; exit 1 }"
        return self.runs(shell, "-NoProfile", "-NonInteractive", "-Command", command, SCRIPT=script, **options)
