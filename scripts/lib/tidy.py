"""Runs clang-tidy on each compiled file, except those that have passed with the very same inputs.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER [PATH_PREFIX...]
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CLANG_TIDY = "clang-tidy-19"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def portable(text: str) -> str:
    """The same in every checkout, so that they share the cache."""
    return text.replace(str(REPOSITORY), "")


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """What the compiler read for each source file, which ninja lists first."""
    inputs = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        paths = [Path(os.path.normpath(build / line.strip())) for line in record.splitlines()[1:]]
        if paths:
            inputs[paths[0]] = paths
    return inputs


def main() -> int:
    build, cache = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    prefixes = tuple(str(REPOSITORY / prefix) for prefix in sys.argv[3:] or [""])
    cache.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_source(build)
    version = output_of(CLANG_TIDY, "--version").splitlines()[0]

    def passes(entry: dict[str, str]) -> bool:
        source = Path(entry["file"])
        configurations = [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]
        facts = [version, portable(entry["command"]), *map(digest_of, configurations + inputs[source])]
        stamp = cache / hashlib.sha256("\n".join(facts).encode()).hexdigest()
        if stamp.exists():
            return True
        run = subprocess.run([CLANG_TIDY, "--quiet", "-p", build, source], capture_output=True, text=True)
        if run.returncode != 0:
            print(run.stdout or run.stderr, flush=True)
            return False
        stamp.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, [entry for entry in entries if entry["file"].startswith(prefixes)]))
    print(f"clang-tidy: {results.count(True)} files clean, {results.count(False)} with findings")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
