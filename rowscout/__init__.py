"""Rowscout: an offline fruit scout.

`__init__.pyi` lists the public names. Each is imported when first used, so that the command line starts
quickly and the vehicle needs no extras. lazy_loader cannot do this for names from other packages.
"""

import functools
import importlib


@functools.cache
def _homes() -> dict[str, str]:
    """Each public name's module."""
    import ast
    from pathlib import Path

    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
    imports = [each for each in stub.body if isinstance(each, ast.ImportFrom)]
    return {alias.name: str(each.module) for each in imports for alias in each.names}


def __dir__() -> list[str]:
    return list(_homes())


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module 'rowscout' has no attribute {name!r}")
    return getattr(importlib.import_module(_homes()[name]), name)
