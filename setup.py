from pathlib import Path

from setuptools import find_packages, setup

NAME = "dmt_loc_ros"
SHARED = "launch", "config", "models"
TO_LOCALIZE = Path(__file__).resolve().with_name("requirements-localize.txt").read_text().splitlines()

setup(
    name=NAME,
    version="0.2.0",
    description="Visual localization for ROS 2: seeds Nav2's AMCL from one camera, or takes its place",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "*.yaml", "*.html", "*.xml", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{folder}", list(map(str, Path(folder).glob("*.*")))) for folder in SHARED),
    ],
    install_requires=[line for line in TO_LOCALIZE if not line.startswith("#")],
    extras_require={
        "torch": ["mambapy>=1.2", "torch>=2.1"],
        "photos": ["pycolmap>=4.2"],
        "dev": [
            "hypothesis",
            "mypy>=1.15",
            "psutil",
            "pycolmap>=4.2; platform_machine == 'x86_64'",
            "pytest>=8.4",
            "pytest-timeout",
            "pytest-xdist>=3.8",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            f"dmt-loc = {NAME}.cli.app:main",
            f"relocalizer = {NAME}.ros.relocalizer:main",
            f"map_builder = {NAME}.ros.map_builder:main",
        ]
    },
)
