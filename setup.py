"""Packaging; every value comes from settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
lessons = settings["lesson_requirements"].split()
course = lessons + settings["course_requirements"].split()
site = settings["site_requirements"].split()
# Its interpreter checks the GPU kernels where there is no GPU.
TRITON = "triton>=3.9; sys_platform == 'linux'"
# For the CPU kernels.
NUMBA = "numba>=0.61; sys_platform == 'linux' and platform_machine == 'x86_64'"


class BuildWithRecords(build_py):
    """Put the recorded runs in the wheel, so that lessons draw them without a checkout."""

    def run(self) -> None:
        super().run()
        self.copy_tree("data/results", str(Path(self.build_lib, "qa_lessons/records")))


setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"],
    author=settings["author"],
    url=settings["git_url"] or None,
    license="Apache-2.0",
    python_requires=">=" + settings["min_python"],
    packages=find_packages(include=["qa_lessons*"]),
    package_data={"qa_lessons": ["py.typed", "shipped/*", "word-table.npz"]},
    install_requires=[*settings["requirements"].split(), NUMBA],
    extras_require={
        "lessons": lessons,
        "course": course,
        "dev": [*course, *settings["dev_requirements"].split(), *site, TRITON],
        "bench": settings["bench_requirements"].split(),
    },
    cmdclass={"build_py": BuildWithRecords},
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
