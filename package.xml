<?xml version="1.0"?>
<package format="3">
  <name>dmt_loc_ros</name>
  <version>0.2.0</version>
  <description>Visual localization for ROS 2: seeds Nav2's AMCL from one camera, or takes its place</description>
  <maintainer email="maintainers@example.org">The dmt_loc_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Python libraries come from pip: see setup.py and docs/install.md. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>bond</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- Nav2 brings what is used only with it: nav2_msgs, nav2_map_server and nav2_lifecycle_manager. -->
  <!-- Live video also needs ffmpeg_image_transport_msgs or foxglove_msgs, which its publisher brings. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
