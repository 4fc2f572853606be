<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS gives each process a 512 KiB shared-memory segment, which one raw image overflows: best-effort images are
  then lost. For the camera's driver, and any other process that publishes them:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file      (Kilted: FASTDDS_DEFAULT_PROFILES_FILE)
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
