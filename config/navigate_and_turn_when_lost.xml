<!--
  For bt_navigator's default_nav_to_pose_bt_xml, where localize.launch.py takes AMCL's place. All nodes are Nav2's own.

  A robot that is lost has no map -> odom, so planning and following fail. It then turns on the spot, which needs only
  odometry, and clears what it has meanwhile marked in the wrong place. Only as a last resort does it drop its pose.
-->
<root BTCPP_format="4" main_tree_to_execute="NavigateAndTurnWhenLost">
  <BehaviorTree ID="NavigateAndTurnWhenLost">
    <RecoveryNode number_of_retries="4">
      <PipelineSequence>
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased"/>
        </RateController>
        <FollowPath path="{path}" controller_id="FollowPath"/>
      </PipelineSequence>
      <ReactiveFallback>
        <GoalUpdated/>
        <Sequence>
          <RoundRobin>
            <Wait name="ForSomeoneToPass" wait_duration="3"/>
            <Spin name="LookAround" spin_dist="6.28" time_allowance="30"/>
            <BackUp name="ForAnotherViewpoint" backup_dist="0.6" backup_speed="0.15"/>
            <Sequence name="StartAfresh">
              <ReinitializeGlobalLocalization service_name="reinitialize_global_localization" server_timeout="2000"/>
              <Spin spin_dist="-6.28" time_allowance="30"/>
            </Sequence>
          </RoundRobin>
          <ClearEntireCostmap service_name="global_costmap/clear_entirely_global_costmap"/>
          <ClearEntireCostmap service_name="local_costmap/clear_entirely_local_costmap"/>
        </Sequence>
      </ReactiveFallback>
    </RecoveryNode>
  </BehaviorTree>
</root>
