"""Builds the kernels in csrc/ with CMake. Everything else is declared in pyproject.toml."""

import subprocess
import sys
from pathlib import Path

import pybind11
import setuptools
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Ubuntu 22.04's pip lets its own setuptools into a build, which cannot read pyproject.toml and installs nothing.
if int(setuptools.__version__.partition(".")[0]) < 77:
    sys.exit(f"setuptools {setuptools.__version__} is too old to build ocr-rt. First run: pip install --upgrade pip")


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        destination = Path(self.get_ext_fullpath(ext.name)).resolve().parent
        configure = [
            *("cmake", "-S", str(Path(__file__).parent), "-B", self.build_temp),
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={destination}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        ]
        subprocess.run(configure, check=True)
        subprocess.run(["cmake", "--build", self.build_temp, "--parallel", "4"], check=True)


setup(ext_modules=[Extension("ocr_rt._kernels", sources=[])], cmdclass={"build_ext": CMakeBuild})
