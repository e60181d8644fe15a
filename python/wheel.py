"""Packs an installation without the built-in trainer as the wheel drover-gnn, and prints its path.

usage: wheel.py INSTALLATION VERSION DIRECTORY
"""

import base64
import hashlib
import platform
import stat
import sys
import zipfile
from pathlib import Path

MOST_BYTES = 60 << 20
TAG = f"py3-none-manylinux_2_28_{platform.machine()}"

# PyTorch is not required, so that installing this never replaces the user's own build of it.
METADATA = """Metadata-Version: 2.4
Name: drover-gnn
Version: {version}
Summary: Distributed GNN training that finishes, or ends promptly with its cause named
License-File: LICENSE
License-File: NOTICES.md
Requires-Python: >=3.10
Provides-Extra: pyg
Requires-Dist: torch>=2.3; extra == "pyg"
Requires-Dist: torch-geometric; extra == "pyg"
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{description}"""


def files_in(installation: Path) -> dict[str, Path]:
    """By their names in the wheel. Hosts are sent the copy of the package under _runtime."""
    package = installation / "lib/drover/python/drover"
    files = {f"drover/{path.name}": path for path in package.iterdir()}
    for folder in ("bin", "lib", "share/doc/drover/licenses"):
        for path in (installation / folder).rglob("*"):
            if path.is_file():
                files[f"drover/_runtime/{path.relative_to(installation)}"] = path
    return files | {"_drover_command.py": Path(__file__).with_name("_drover_command.py")}


def main() -> None:
    installation, version, directory = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    documents, info = installation / "share/doc/drover", f"drover_gnn-{version}.dist-info"
    files = files_in(installation)
    files |= {f"{info}/licenses/{name}": documents / name for name in ("LICENSE", "NOTICES.md")}
    contents = {name: path.read_bytes() for name, path in sorted(files.items())}
    description = (documents / "docs/python.md").read_text()
    for name, text in {
        "METADATA": METADATA.format(version=version, description=description),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: drover\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "[console_scripts]\ndrover = _drover_command:drover\n"
        "drover-graph = _drover_command:drover_graph\n",
    }.items():
        contents[f"{info}/{name}"] = text.encode()
    record = ""
    for name, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f'"{name}",sha256={digest},{len(data)}\n'
    contents[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = directory / f"drover_gnn-{version}-{TAG}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/bin/" in name else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    if wheel.stat().st_size > MOST_BYTES:
        sys.exit(f"{wheel} has more than {MOST_BYTES >> 20} MiB")
    print(wheel)


if __name__ == "__main__":
    main()
