<?xml version="1.0"?>
<package format="3">
  <name>dmt_loc_ros</name>
  <version>0.2.0</version>
  <description>Visual relocalization for ROS 2: Nav2's initial pose from one camera image</description>
  <maintainer email="maintainers@example.org">The dmt_loc_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pip: see setup.py and docs/install.md. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- Live video also needs ffmpeg_image_transport_msgs or foxglove_msgs, which its publisher brings. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
