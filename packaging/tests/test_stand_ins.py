"""Packs a whole release on Linux, and checks that each installer picks the right package or refuses.

Each platform's binary is a stand-in: a tiny Linux program that prints that platform's name. So this tests the packing
and the picking, and says nothing of how Skillhold runs there.
"""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path

from user import REPOSITORY, UserTest, contents, only

STAND_IN = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) { puts("stand-in for " PLATFORM); return count > 1 ? atoi(words[1]) : 0; }
"""
# What each platform is to uname and to npm, and some systems that pip knows there.
PLATFORMS = {
    "x86_64-linux": ("Linux x86_64", "linux x64", ["manylinux2014_x86_64", "musllinux_1_1_x86_64"]),
    "aarch64-linux": ("Linux aarch64", "linux arm64", ["manylinux2014_aarch64", "musllinux_1_1_aarch64"]),
    "x86_64-macos": ("Darwin x86_64", "darwin x64", ["macosx_13_0_x86_64"]),
    "aarch64-macos": ("Darwin arm64", "darwin arm64", ["macosx_15_0_arm64"]),
    "x86_64-windows": (None, "win32 x64", ["win_amd64"]),
}
HERE = f"{platform.machine()}-linux"
# Nothing is asked of it: each test gives another place.
RELEASE_URL = "https://example.invalid/releases/v1"


def setUpModule():
    global DIST
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    DIST = folder / "dist"
    for name in PLATFORMS:
        # The Linux ones are static, as in a release.
        flags = ["-s", f'-DPLATFORM="{name}"', *(["-static"] if name.endswith("linux") else [])]
        subprocess.run(["cc", *flags, "-o", folder / name, "-x", "c", "-"], input=STAND_IN, text=True, check=True)
    with tarfile.open(only(Path(os.environ["SKILLHOLD_TEST_PACKAGES"]).glob(f"*-{HERE}.tar.gz"))) as archive:
        binary = next(member for member in archive if member.name.endswith("/bin/skillhold"))
        archive.extract(binary, folder, filter="data")
    subprocess.run(
        [
            REPOSITORY / "scripts/package",
            DIST,
            folder / binary.name,
            *(f"{name}={folder / name}" for name in PLATFORMS),
        ],
        env=os.environ | {"SKILLHOLD_RELEASE_URL": RELEASE_URL},
        stdout=subprocess.DEVNULL,
        check=True,
    )


def is_for(program):
    return only(name for name in PLATFORMS if f"stand-in for {name}".encode() in program.read_bytes())


class InstallScript:
    """What both scripts must do. A subclass has `SCRIPT`, `ARCHIVE`, `PLATFORM`, `PROGRAM` and `installs`."""

    def setUp(self):
        super().setUp()
        self.prefix = self.scratch / "my prefix [é]"
        self.program = self.prefix / "bin" / self.PROGRAM
        self.mirror = self.folder("mirror")
        self.script = Path(shutil.copy(DIST / self.SCRIPT, self.scratch))
        self.archive = Path(shutil.copy(only(DIST.glob(self.ARCHIVE)), self.mirror))
        self.environment |= {"SKILLHOLD_PREFIX": self.prefix, "SKILLHOLD_DOWNLOAD_URL": self.serves(self.mirror)}

    def edit_script(self, old, new):
        self.assertIn(old, self.script.read_text())
        self.script.write_text(self.script.read_text().replace(old, new))

    def refuses(self, reason, **variables):
        self.program.parent.mkdir(parents=True)
        self.program.write_text("the old one")
        self.assertIn(reason, self.installs(exits=1, **variables))
        self.assertEqual(list(contents(self.prefix).values()), [b"the old one"])

    def test_installs_from_the_releases_url_and_upgrades_from_a_folder(self):
        self.edit_script(RELEASE_URL, self.environment.pop("SKILLHOLD_DOWNLOAD_URL"))
        self.installs()
        self.assertEqual(is_for(self.program), self.PLATFORM)
        self.assertIn(Path("doc/skillhold/LICENSE-THIRD-PARTY"), contents(self.prefix / "share"))
        self.program.write_text("the old one")
        self.archive.unlink()
        self.installs(SKILLHOLD_DOWNLOAD_URL=DIST)
        self.assertEqual(is_for(only(self.program.parent.iterdir())), self.PLATFORM)

    def test_refuses_a_wrong_digest(self):
        # It still unpacks.
        self.archive.write_bytes(self.archive.read_bytes() + b"\0")
        self.refuses("nothing was installed")

    def test_refuses_a_missing_digest(self):
        self.edit_script(hashlib.sha256(self.archive.read_bytes()).hexdigest(), "")
        self.refuses("has no digest")

    def test_refuses_a_missing_archive(self):
        self.archive.unlink()
        self.refuses("could not download")

    def test_asks_for_a_url_where_the_release_has_none(self):
        self.edit_script(RELEASE_URL, "")
        self.refuses("set SKILLHOLD_DOWNLOAD_URL", SKILLHOLD_DOWNLOAD_URL="")


class Sh(InstallScript, UserTest):
    SCRIPT, ARCHIVE, PLATFORM, PROGRAM = "install.sh", f"*-{HERE}.tar.gz", HERE, "skillhold"

    def installs(self, **options):
        output = self.runs("sh", self.script, **options)
        self.assertEqual(list(self.temporary.iterdir()), [])
        return output

    def path_of(self, uname, is_arm_mac=False):
        """A PATH on which stand-ins for uname and sysctl describe another system."""
        folder = self.folder("system")
        system, cpu = uname.split()
        answers = {"uname": f'[ "$1" = -s ] && echo {system} || echo {cpu}', "sysctl": f"echo {int(is_arm_mac)}"}
        for name, answer in answers.items():
            (folder / name).write_text(f"#!/bin/sh\n{answer}\n")
            (folder / name).chmod(0o755)
        return f"{folder}:{self.environment['PATH']}"

    def test_picks_each_platforms_archive(self):
        cases = [(name, uname, False) for name, (uname, *_) in PLATFORMS.items() if uname]
        for name, uname, is_arm_mac in [*cases, ("aarch64-macos", "Darwin x86_64", True)]:
            self.installs(PATH=self.path_of(uname, is_arm_mac), SKILLHOLD_DOWNLOAD_URL=DIST)
            self.assertEqual(is_for(self.program), name)

    def test_refuses_another_processor(self):
        self.refuses("has no digest", PATH=self.path_of("Linux riscv64"))

    def test_needs_no_more_than_busybox(self):
        folder = self.folder("busybox")
        self.runs("busybox", "--install", "-s", folder)
        self.installs(PATH=folder)
        self.assertEqual(is_for(self.program), HERE)

    def test_writes_through_a_linked_folder(self):
        (self.prefix / "share").mkdir(parents=True)
        (self.prefix / "share/man").symlink_to(self.folder("dotfiles"))
        self.installs()
        self.assertIn(Path("man1/skillhold.1"), contents(self.scratch / "dotfiles"))


class PowerShell(InstallScript, UserTest):
    """PowerShell 7 for Linux, which is told that it is on Windows."""

    SCRIPT, ARCHIVE, PLATFORM, PROGRAM = "install.ps1", "*.zip", "x86_64-windows", "skillhold.exe"

    def installs(self, **options):
        return self.runs_powershell("pwsh", self.script, **{"OS": "Windows_NT"} | options)

    def test_refuses_another_system(self):
        self.refuses("run install.sh", OS="")


class Wheels(UserTest):
    def test_pip_picks_each_platforms_wheel(self):
        for name, (*_, systems) in PLATFORMS.items():
            for system in systems:
                folder = self.folder(system)
                pip = [Path(sys.executable), "-m", "pip", "--disable-pip-version-check", "download", "--no-index"]
                self.runs(*pip, "--no-deps", "--platform", system, "--find-links", DIST, "--dest", folder, "skillhold")
                with zipfile.ZipFile(only(folder.iterdir())) as wheel:
                    wheel.extractall(folder)
                program = only(folder.glob("*.data/scripts/*"))
                self.assertEqual((is_for(program), program.suffix == ".exe"), (name, name.endswith("windows")))

    def test_the_metadata(self):
        self.runs("twine", "check", "--strict", *DIST.glob("*.whl"))


class NpmRegistry(UserTest):
    """The real npm, with a folder on loopback as a stand-in for the registry."""

    def setUp(self):
        super().setUp()
        registry = self.folder("registry")
        url = self.serves(registry)
        for tarball in DIST.glob("npm/*.tgz"):
            with tarfile.open(shutil.copy(tarball, registry)) as archive:
                package = json.load(archive.extractfile("package/package.json"))
            name, version = package["name"], package["version"]
            versions = {version: package | {"dist": {"tarball": f"{url}/{tarball.name}"}}}
            (registry / name).write_text(
                json.dumps({"name": name, "dist-tags": {"latest": version}, "versions": versions})
            )
        self.environment |= {"npm_config_registry": url, "npm_config_offline": "false"}

    def installs(self, *flags):
        self.runs("npm", "install", "--global", "--prefix", self.folder("npm"), *flags, "skillhold")
        return self.scratch / "npm/bin/skillhold"

    def test_picks_each_platforms_package(self):
        for name, (_, npm_platform, _) in PLATFORMS.items():
            project = self.folder(name)
            system, cpu = npm_platform.split()
            self.runs("npm", "install", "--prefix", project, "--os", system, "--cpu", cpu, "skillhold")
            self.assertEqual(is_for(only(project.glob("node_modules/skillhold-*/bin/*"))), name)

    def test_only_the_first_run_needs_node(self):
        command = self.installs()
        self.assertIn(HERE, self.runs(command, "7", exits=7))
        self.assertIn(HERE, self.runs(command, PATH=self.folder("empty")))

    def test_a_launcher_that_a_shim_starts_stays_a_script(self):
        launcher = self.installs().resolve()
        for _ in range(2):
            self.assertIn(HERE, self.runs("node", launcher, "7", exits=7))

    def test_npx(self):
        for _ in range(2):
            self.assertIn(HERE, self.runs("npx", "--yes", "skillhold", "7", exits=7))

    def test_says_what_to_do_without_the_binary(self):
        project = self.folder("project")
        self.runs("npm", "install", "--prefix", project, "--omit=optional", "skillhold")
        self.assertIn("--include=optional", self.runs(project / "node_modules/.bin/skillhold", exits=2))
