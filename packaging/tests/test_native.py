"""Installs this system's packages from SKILLHOLD_TEST_PACKAGES as users would, and does the main job with each."""

import hashlib
import json
import os
import platform
import sys
import unittest
from pathlib import Path

from user import IS_WINDOWS, REPOSITORY, UserTest, contents, only

DIST = Path(os.environ["SKILLHOLD_TEST_PACKAGES"]).resolve()
CPU = {"AMD64": "x86_64", "arm64": "aarch64"}.get(platform.machine(), platform.machine())
SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
PROGRAM = "skillhold.exe" if IS_WINDOWS else "skillhold"
TARBALL = only(DIST.glob(f"skillhold-*-{CPU}-{SYSTEM}.tgz"))
SKILLS = REPOSITORY / "examples/skills"


class Native(UserTest):
    def does_the_main_job(self, *command):
        project = self.folder("project")
        self.runs(*command, "add", SKILLS, "-a", "claude", "codex", "--yes", "--quiet", cwd=project)
        for skill in SKILLS.iterdir():
            self.assertEqual(contents(skill), contents(project / ".claude/skills" / skill.name))
        self.runs(*command, "status", cwd=project)
        self.assertIn("commit-message", self.runs(*command, "find", "write a commit message", cwd=project))
        # The exit code of a finding must come through a launcher.
        self.runs(*command, "find", "zzyzx", cwd=project, exits=1)
        self.runs(*command, "undo", "--yes", "--quiet", cwd=project)
        # Only the project's id stays, which its history is kept under.
        self.assertEqual([path.name for path in project.iterdir()], [".skillhold"])

    def connects(self, *command, **variables):
        """Returns the plan, and the MCP server that the host is told to start."""
        project = self.folder("project")
        plan = self.runs(*command, "connect", "-a", "claude", "--yes", cwd=project, **variables)
        return plan, only(json.loads((project / ".mcp.json").read_bytes())["mcpServers"].values())

    def connects_from_a_cache(self, *command):
        """The host must find the program once its launcher has gone."""
        plan, server = self.connects(*command)
        self.assertIn("a cache that may be cleared", plan)
        self.assertTrue(Path(server["command"]).is_absolute(), server)
        self.runs(Path(server["command"]), "--version")

    def assert_is_no_script(self, program):
        with program.open("rb") as file:
            self.assertNotEqual(file.read(2), b"#!")

    def test_each_file_has_its_digest(self):
        listed = dict(reversed(line.split()) for line in (DIST / "SHA256SUMS").read_text().splitlines())
        files = {path.as_posix(): data for path, data in contents(DIST).items() if path.name != "SHA256SUMS"}
        self.assertEqual(listed, {name: hashlib.sha256(data).hexdigest() for name, data in files.items()})

    def test_the_install_script_and_the_archive(self):
        url = self.serves(DIST)
        if IS_WINDOWS:
            prefix = self.home / "AppData/Local/Programs/skillhold"
            for shell in ["powershell", "pwsh"]:
                self.runs_powershell(shell, DIST / "install.ps1", SKILLHOLD_DOWNLOAD_URL=url)
        else:
            prefix = self.home / ".local"
            self.runs("sh", stdin=(DIST / "install.sh").read_text(), SKILLHOLD_DOWNLOAD_URL=url)
        self.does_the_main_job(prefix / "bin" / PROGRAM)

        share = prefix / "share"
        self.assertIn("\ntantivy ", (share / "doc/skillhold/LICENSE-THIRD-PARTY").read_text(encoding="utf-8"))
        self.assertIn(Path("man1/skillhold-bundle-build.1"), contents(share / "man"))
        if SYSTEM == "linux":
            self.runs("mandoc", "-T", "lint", "-W", "error", *share.glob("man/man1/*"))
            complete = '. "$0"; COMP_WORDS=(skillhold unro) COMP_CWORD=1; _skillhold skillhold unro skillhold'
            script = share / "bash-completion/completions/skillhold"
            self.assertEqual(self.runs("bash", "-c", complete + '; echo "${COMPREPLY[*]}"', script), "unroute\n")

    @unittest.skipUnless(IS_WINDOWS and os.environ.get("GITHUB_ACTIONS"), "it changes a Windows user's real PATH")
    def test_the_install_script_adds_to_the_path_once(self):
        import winreg

        def path():
            with winreg.OpenKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
                return [folder for folder in winreg.QueryValueEx(key, "Path")[0].split(";") if folder]

        before = path()
        variables = {"SKILLHOLD_DOWNLOAD_URL": DIST, "SKILLHOLD_PREFIX": self.home, "SKILLHOLD_KEEP_PATH": ""}
        for shell in ["powershell", "pwsh"]:
            self.runs_powershell(shell, DIST / "install.ps1", **variables)
        self.assertEqual(path(), [str(self.home / "bin"), *before])

    def test_uvx(self):
        command = ["uvx", "--quiet", "--no-index", "--find-links", DIST, "skillhold"]
        self.does_the_main_job(*command)
        self.connects_from_a_cache(*command)

    def test_pip(self):
        venv = self.scratch / "venv"
        scripts = venv / ("Scripts" if IS_WINDOWS else "bin")
        self.runs(Path(sys.executable), "-m", "venv", "--without-pip", venv)
        pip = [Path(sys.executable), "-m", "pip", "--python", venv, "--disable-pip-version-check"]
        self.runs(*pip, "install", "--no-index", "--find-links", DIST, "skillhold")
        self.assert_is_no_script(scripts / PROGRAM)
        self.does_the_main_job(scripts / PROGRAM)
        self.assertIn(Path("man1/skillhold-bundle-build.1"), contents(venv / "share/man"))

    def test_npx(self):
        # Each start of npx with a file takes seconds, so the main job is left to the next test.
        command = ["npx", "--yes", "--package", TARBALL, "skillhold"]
        self.runs(*command, "--no-such-flag", exits=2)
        self.connects_from_a_cache(*command)

    def test_npm(self):
        prefix = self.folder("npm")
        self.runs("npm", "install", "--global", "--prefix", prefix, TARBALL)
        command = prefix / ("skillhold.cmd" if IS_WINDOWS else "bin/skillhold")
        self.does_the_main_job(command)
        if IS_WINDOWS:
            self.assertNotIn("node.exe", command.read_text())
        else:
            self.assert_is_no_script(command)
            self.assertEqual(self.connects("skillhold", PATH=command.parent)[1]["command"], "skillhold")
