# Every parameter of the relocalizer node, at its default. Copy this file and pass it as params_file.
/**/relocalizer:
  ros__parameters:

    # ---- The map and the lifecycle.
    # The map's folder. The relocalizer takes one for each floor, as A,B.
    map: ""
    # Configure and activate at once, without a lifecycle manager.
    autostart: true

    # ---- The robot's frames and cameras. Other topics are chosen by remapping.
    # The image topics of a rig, as A,B. Empty: the topic 'image', which you remap.
    image: ""
    # Their CameraInfo topics, as A,B. Empty: the one beside each image.
    camera_info: ""
    # The map's frame. Empty: the one stored in the map, or found in TF.
    global_frame_id: ""
    # The odometry frame. Empty: found in TF.
    odom_frame_id: ""
    # The robot's base frame, as AMCL has it. Empty: found in TF.
    base_frame_id: ""
    # The camera's frame in TF. Empty: the one that the images name.
    camera_frame_id: ""
    # The axes of the camera's frame: 'optical' has z forward, 'body' x forward and z up.
    camera_axes: "optical"
    # Whether images are already undistorted; 'auto' looks for 'rect' in the topic's name.
    rectification: "auto"
    # Silence after which the camera is reported as stopped.
    image_timeout_s: 3.0

    # ---- What the relocalizer may use beside its cameras and its maps.
    # Add up weak frames, and carry a confirmed pose, by odometry.
    sequence: true
    # Check poses against the topic 'scan' and the grid, where both exist.
    use_scan: true
    # With several maps: each one's map_server YAML file, as A,B in the same order.
    grids: ""
    # A YAML file of docks, as Nav2's docking server reads it.
    docks: ""
    # Keep the last pose in a file, and try it after a restart.
    remember_pose: true
    # That file. Empty: one named after the node, in $ROS_HOME/dmt_loc.
    memory_file: ""

    # ---- What the relocalizer publishes.
    # Query this often even while AMCL is healthy. 0: only as often as the hand-off needs.
    pose_rate_hz: 0.0
    # Seed AMCL. If false, fixes go to ~/pose alone.
    publish_initial_pose: true
    # Take AMCL's place: publish map -> odom, and seed nothing.
    tf_broadcast: false
    # Seconds by which that transform is dated ahead.
    transform_tolerance: 1.0

    # ---- What the relocalizer writes beside its map, in the folder MAP.record.
    # Keep a log, the features of failures, and which landmarks are gone.
    keep_record: true
    # Also keep the images of the last 50 failures.
    record_images: false
    # Keep images while localized, and update the map from them.
    update_map: false
    # Update the map after this many such images.
    update_keyframes: 500

    # ---- When to seed AMCL.
    # Seed AMCL again after a kidnap, besides reporting it.
    reseed_after_kidnap: false
    # Pause between queries while the pose is in question.
    search_period_s: 0.2
    # Pause between queries while AMCL is healthy.
    watch_period_s: 3.5
    # How long fixes must disagree with AMCL to be a kidnap.
    kidnap_after_s: 2.0
    # Driving time after which an unconfirmed pose is unverified.
    verified_for_s: 8.0
    # The same, as a distance.
    verified_for_m: 4.0
    # Poses closer than this, plus their uncertainty, agree.
    agreement_m: 0.5
    # The same for headings.
    agreement_deg: 20.0
    # Least position sigma of a seed.
    seed_sigma_m: 0.1
    # Least heading sigma of a seed.
    seed_sigma_deg: 3.0
    # Wait for amcl_pose after a seed; doubles at each retry.
    confirm_timeout_s: 2.0
    # Seeds to send before giving up on a confirmation.
    seed_attempts: 5
    # Time after which a request to relocalize fails.
    relocalize_timeout_s: 10.0

    # ---- How to answer a query.
    # Fuse all anchors, or use the best.
    mode: "multi-view"
    # Keyframes to retrieve (k); 0 takes the map's own value.
    anchors: 0
    # Apply the time offset that the map found for this camera. Turn off once it is mended.
    correct_stamps: true
    # Reject a pose that is less certain than this.
    max_position_sigma_m: 0.5
    # An image that is black where the camera sees the robot itself. Empty: the map's, for its camera.
    mask: ""

    # ---- Where the network runs.
    # 'auto' (CUDA when there is one), 'cpu', 'cuda' or 'cuda:N'.
    device: "auto"
    # Most CPU threads to use; 0 takes up to four cores.
    threads: 0
    # Folder with the backbone's model.safetensors, instead of the hub.
    weights: ""
