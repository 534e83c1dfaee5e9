"""For `pip install`, which gives the `nopa` command and the Python API. colcon builds with CMakeLists.txt."""

from setuptools import setup

setup()
