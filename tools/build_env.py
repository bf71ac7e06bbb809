"""Build the environment that ``./run`` activates, starting from a bare ``python3``."""

from __future__ import annotations

import asyncio
import fcntl
import hashlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = {"runtime": ["runtime.yml"], "tests": ["runtime.yml", "tests.yml"], "full": ["full.yml"]}
PIP = ["-m", "pip", "install", "--quiet", "--root-user-action=ignore"]


def fetch_installer(folder: Path) -> None:
    """Make py-rattler, which installs conda packages, and PyYAML importable."""
    folder = folder / f"installer-{sys.implementation.cache_tag}"
    if not (folder / "rattler").is_dir():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder)]
        subprocess.run([*command, "py-rattler>=0.9,<1", "pyyaml"], check=True)
    sys.path.insert(0, str(folder))


def read_requirements(names: list[str]) -> tuple[list[str], list[str]]:
    """Return the conda specs and the pip specs of some environment files."""
    import yaml

    conda: list[str] = []
    pip: list[str] = []
    for name in names:
        for entry in yaml.safe_load((ROOT / "requirements" / name).read_text())["dependencies"]:
            if isinstance(entry, dict):
                pip += entry["pip"]
            else:
                conda.append(entry)
    return conda, pip


async def install_conda(specs: list[str], prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def activation(prefix: Path) -> str:
    """Run the packages' slow activation scripts once, and return the exports that they amount to."""
    scripts = sorted((prefix / "etc/conda/activate.d").glob("*.sh"))
    dump = [str(prefix / "bin/python"), "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    start = {"PATH": f"{prefix}/bin:{os.defpath}", "CONDA_PREFIX": str(prefix)}

    def variables(sourced: list[Path]) -> dict[str, str]:
        lines = [f". {shlex.quote(str(script))} >&2" for script in sourced] + [shlex.join(dump)]
        return json.loads(subprocess.check_output(["bash", "-c", "\n".join(lines)], env=start))

    before, after = variables([]), variables(scripts)
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    changed.pop("PROJ_NETWORK", None)  # stays the user's choice
    changed.pop("PATH", None)
    changed |= {"CONDA_PREFIX": str(prefix), "PYTHONNOUSERSITE": "1"}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in changed.items()]
    lines.append(f'export PATH={shlex.quote(str(prefix / "bin"))}:"$PATH"')
    return "\n".join(lines) + "\n"


def build(kind: str, activate: Path) -> None:
    prefix = activate.parent
    python = str(prefix / "bin/python")
    fetch_installer(prefix.parent)
    conda, pip = read_requirements(ENVIRONMENTS[kind])
    stamp = prefix / "packages.sha256"
    wanted = hashlib.sha256(repr((str(prefix), conda, pip)).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Building the {kind} environment in {prefix}. This takes a few minutes, once.")
        stamp.unlink(missing_ok=True)
        asyncio.run(install_conda(conda, prefix))
        if pip:
            subprocess.run([python, *PIP, "--no-deps", "--no-compile", *pip], check=True)
        # Where Python may not cache bytecode, every start would compile the libraries again.
        libraries = map(str, prefix.glob("lib/python3.[0-9][0-9]"))
        subprocess.run([python, "-m", "compileall", "-qq", "-j0", *libraries], capture_output=True)
        stamp.write_text(wanted)
    subprocess.run([python, *PIP, "--no-deps", "--no-build-isolation", "-e", str(ROOT)], check=True)
    for stale in prefix.glob("activate-*.sh"):
        stale.unlink()
    draft = activate.with_suffix(".tmp")
    draft.write_text(activation(prefix))
    draft.replace(activate)


def main(kind: str, activate: Path) -> None:
    if kind not in ENVIRONMENTS:
        sys.exit(f"RAIL_DET_ENV is {kind!r}; choose from {', '.join(ENVIRONMENTS)}.")
    activate.parent.mkdir(parents=True, exist_ok=True)
    with (activate.parent.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not activate.exists():
            build(kind, activate)
    # Rattler's native threads can crash the interpreter while it shuts down.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
