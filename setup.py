from pathlib import Path

from setuptools import find_packages, setup

NAME = "dmt_loc_ros"
SHARED = "launch", "config", "models"

setup(
    name=NAME,
    version="0.1.0",
    description="Visual relocalization for ROS 2: Nav2's initial pose from one camera image",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "*.yaml", "*.html", "*.xml", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{folder}", list(map(str, Path(folder).glob("*.*")))) for folder in SHARED),
    ],
    install_requires=[
        "av>=16",
        "hnswlib>=0.8",
        "huggingface_hub>=0.23",
        "jinja2>=3",
        "mambapy>=1.2",
        "matplotlib>=3.5",
        "mcap>=1.2.2",
        "numpy>=1.23",
        "opencv-python-headless>=4.8",
        "pillow>=9",
        "pydantic>=2.5",
        "pyyaml",
        "rich>=13",
        "rosbags>=0.11,<0.12",
        "safetensors>=0.4",
        "scipy>=1.10",
        "threadpoolctl>=3",
        "torch>=2.1",
        "typer>=0.12",
        "zstandard",
    ],
    extras_require={
        "dev": [
            "hypothesis",
            "mypy>=1.15",
            "psutil",
            "pytest>=8.4",
            "pytest-timeout",
            "pytest-xdist>=3.8",
            "ruff",
            "types-PyYAML",
        ]
    },
    entry_points={
        "console_scripts": [
            f"dmt-loc = {NAME}.cli.app:main",
            f"relocalizer = {NAME}.ros.relocalizer:main",
            f"map_builder = {NAME}.ros.map_builder:main",
        ]
    },
)
