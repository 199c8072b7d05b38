"""`python tasks.py demo` and `python tasks.py test`, on any system, with nothing but Python."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent
PLAIN, FULL = ROOT / ".venv-plain", ROOT / ".venv"
TOOLS = FULL / "tools"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def program(environment: Path, name: str) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def run(*command: object, **variables: str) -> None:
    # Modules are compiled on first use, which is quicker than compiling all of torch at install.
    inherited = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if status := subprocess.call(list(map(str, command)), cwd=ROOT, env=inherited | variables):
        sys.exit(status)


def install(environment: Path, requirement: str) -> None:
    """Only when `pyproject.toml` has changed since the last time."""
    record, wanted = environment / "installed", (ROOT / "pyproject.toml").read_bytes()
    if record.exists() and record.read_bytes() == wanted:
        return
    print(f"Installing into {environment.name}", flush=True)
    if not environment.exists():
        venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    python = program(environment, "python")
    # uv downloads and unpacks side by side, which saves minutes on torch.
    run(python, "-m", "pip", "install", "--quiet", "uv")
    run(python, "-m", "uv", "pip", "install", "--quiet", "--system-certs", "-e", requirement)
    record.write_bytes(wanted)


def install_browser() -> None:
    """Chromium, and on Debian also Firefox, without which one test is skipped."""
    has_chromium = any(map(shutil.which, BROWSERS))
    if shutil.which("apt-get") and os.geteuid() == 0:
        if not (has_chromium and shutil.which("firefox-esr")):
            run("apt-get", "update", "-qq")
            run("apt-get", "install", "-qqy", "--no-install-recommends", "chromium", "firefox-esr")
    elif not has_chromium:
        run(program(FULL, "playwright"), "install", "chromium")


def install_s3_server() -> None:
    """rclone, without which the tests of object storage are skipped. Debian 12's cannot serve."""
    if shutil.which("micromamba") and not (TOOLS / "bin/rclone").exists():
        command = ["micromamba", "create", "-qyp", str(TOOLS), "-c", "conda-forge", "rclone"]
        subprocess.call(command)


def demo() -> None:
    install(PLAIN, ".")
    run(program(PLAIN, "fewlabel"), "demo")


def lint() -> None:
    run(program(FULL, "ruff"), "check", ".")
    run(program(FULL, "ruff"), "format", "--check", ".")
    run(program(FULL, "mypy"), "--platform", "linux")
    run(program(FULL, "lint-imports"))


def test() -> None:
    variables = {"OMP_NUM_THREADS": "1", "FEWLABEL_TEST_PLAIN": str(program(PLAIN, "python"))}
    variables["PATH"] = os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]])
    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        full = pool.submit(install, FULL, ".[dev,media,ray,torch,words]")
        install(PLAIN, ".")
        # Most tests need the demo's vectors, and would all wait for them at the start.
        variables["FEWLABEL_TEST_CACHE"] = cache = f"{scratch}/cache"
        command = program(PLAIN, "fewlabel"), "demo", "--out", f"{scratch}/demo"
        shown = pool.submit(run, *command, FEWLABEL_CACHE=cache)
        if shutil.which("apt-get") and os.geteuid() == 0:  # that way needs no Playwright yet
            install_browser()
        full.result()
        linted = pool.submit(lint)
        install_browser()
        install_s3_server()
        shown.result()
        # Tests of the page and of Ray mostly wait, so three workers suit even two cores.
        # In xdist's own order, the files with a few slow tests would come last, and run alone.
        sharing = "--numprocesses", 3, "--dist", "loadfile", "--no-loadscope-reorder"
        run(program(FULL, "pytest"), *sharing, **variables)
        linted.result()


if __name__ == "__main__":
    version = (ROOT / ".python-version").read_text().strip()
    if version != "{}.{}".format(*sys.version_info):
        if not (right := shutil.which(f"python{version}")):
            sys.exit(f"Run this with Python {version}, the newest that all dependencies support.")
        sys.exit(subprocess.call([right, *sys.argv]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["demo", "test"])
    {"demo": demo, "test": test}[parser.parse_args().task]()
