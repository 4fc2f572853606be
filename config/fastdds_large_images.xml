<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS gives each process a 512 KiB shared-memory segment, which one raw image overflows: best-effort images are
  then lost. For the camera's driver, and any other process that publishes them:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file      (Kilted: FASTDDS_DEFAULT_PROFILES_FILE)

  This adds a larger segment, which Fast DDS 2.6.7 and later prefer to their own. Do not add a UDP transport here:
  ROS adds its own, and Humble's ROS_LOCALHOST_ONLY restricts only that one.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
