<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's shared memory holds 0.5 MB by default, so larger images get lost, with any small message behind them,
  and are sent again only after 3 s. This adds a larger segment and shortens that wait. It adds no network transport,
  so ROS_AUTOMATIC_DISCOVERY_RANGE and ROS_LOCALHOST_ONLY keep their meaning.

  The launch files give it to our nodes unless you have a profile of your own. The sender's setting is what counts, so
  start the camera driver or `ros2 bag play` with FASTRTPS_DEFAULT_PROFILES_FILE set to this file too.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>4194304</maxMessageSize>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="nopa" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <data_writer profile_name="nopa_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>50000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
  <data_reader profile_name="nopa_reader" is_default_profile="true">
    <times>
      <heartbeatResponseDelay>
        <sec>0</sec>
        <nanosec>0</nanosec>
      </heartbeatResponseDelay>
    </times>
  </data_reader>
</profiles>
