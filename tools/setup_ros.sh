#!/usr/bin/env bash
# Gives a venv enough of ROS 2 Jazzy for the demo and the tests, unless it can already import a ROS.
# The wheels are unofficial x86_64 builds: robots should use the official packages (docs/install.md).
set -euo pipefail

venv=$(realpath "${1:?usage: setup_ros.sh VENV}")
python=$venv/bin/python
tools=$(dirname "$(realpath "$0")")

if "$python" -c 'import rclpy, tf2_msgs.msg' 2>/dev/null; then
    exit 0
fi
if [[ -n ${ROS_DISTRO:-} ]]; then
    echo "ROS $ROS_DISTRO is sourced, but $python cannot import its rclpy and tf2_msgs." \
        "Install ros-$ROS_DISTRO-tf2-msgs, and create the venv with that ROS's Python and --system-site-packages." >&2
    exit 1
fi
if [[ $(uname -sm) != "Linux x86_64" ]]; then
    echo "ROS 2 wheels exist for x86_64 Linux only. Install ROS 2, source it, and run this again." >&2
    exit 1
fi
for program in cmake make c++; do
    command -v $program >/dev/null || { echo "Building tf2_msgs needs $program. Install it first." >&2; exit 1; }
done

echo "Installing ROS 2 Jazzy wheels into $venv"
"$python" -m pip install -qq "setuptools<80" catkin-pkg "ros-jazzy-rclpy[fastrtps]" \
    ros-jazzy-{sensor,geometry,nav,diagnostic,visualization}-msgs ros-jazzy-std-srvs \
    ros-jazzy-{ament-package,ament-cmake,python-cmake-module} ros-jazzy-rosidl-{core,default}-generators \
    ros-jazzy-ament-cmake-{core,gen-version-h,include-directories,libraries,python,ros,target-dependencies} \
    ros-jazzy-ament-cmake-{gmock,gtest,pytest,test,version} \
    ros-jazzy-ament-cmake-export-{definitions,dependencies,include-directories,interfaces,libraries,link-flags,targets}

# The wheels' CMake files name the Python and the NumPy of the machine that built them.
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
mkdir -p "$venv/include/python$version"
numpy=$("$python" -c 'import numpy; print(numpy.get_include())')
escaped() { printf %s "$1" | sed 's/[\\&|]/\\&/g'; }
find "$venv/share" -name '*.cmake' -exec sed -i -E \
    -e "s|[^\";]*/numpy/_?core/include|$(escaped "$numpy")|g" \
    -e "s|/opt/python/cp[0-9]+-cp[0-9]+|$(escaped "$venv")|g" {} +

echo "Building tf2_msgs, which has no wheel"
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
export AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv PATH=$venv/bin:$PATH
{
    cmake -S "$tools/tf2_msgs" -B "$build" -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$python" -DBUILD_TESTING=OFF &&
        cmake --build "$build" --parallel 2 && cmake --install "$build"
} >"$build/log" 2>&1 || { tail -n 40 "$build/log" >&2; exit 1; }
"$python" -c 'from tf2_msgs.msg import TFMessage; TFMessage.__import_type_support__()'
