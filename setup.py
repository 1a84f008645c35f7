"""The packages in the wheel. pyproject.toml has the rest, but cannot leave out a part of a renamed folder."""

from setuptools import find_namespace_packages, setup

CODE = ["rowscout", "ground_station", "edge", "firmware_bridge"]
DATA = ["rowscout_models", "rowscout_systemd"]  # without models/rebuild

setup(packages=find_namespace_packages(include=[*CODE, *(f"{name}.*" for name in CODE)]) + DATA)
