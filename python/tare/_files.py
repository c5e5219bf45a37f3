"""Finds what python/CMakeLists.txt builds into the package."""

from pathlib import Path

from . import __path__ as package_folders  # an editable install has two


def native_file(name: str) -> str:
    for folder in package_folders:
        if (path := Path(folder, "lib", name)).exists():
            return str(path)
    raise ImportError(f"this copy of tare was built without lib/{name}; docs/python.md says how to install it")
