# Every parameter of the map_builder node, at its default. Copy this file and pass it as params_file.
/**/map_builder:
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

    # ---- What the map builder records.
    # Add this drive to an existing map.
    append: false
    # Topic with the base's pose in the map, used instead of TF.
    pose_topic: ""
    # Record nothing until ~/resume is called.
    start_paused: false
    # On Ctrl-C, build the map at once, without training.
    save_on_exit: true

    # ---- How to turn recordings into a map.
    # Store no local features: tiny, coarser, needs no calibration.
    tokens_only: false
    # Use the recording's depth images and laser scans, if it has any.
    depth: true
    # An image that is black where the camera sees the robot itself, and white elsewhere.
    mask: ""
    # Correct the calibration, the stamps and the mount where the drive shows them to be wrong.
    self_calibrate: true
    # A backbone from models/backbones.yaml.
    backbone: "dinov2-small"
    # 'paper' takes the paper's backbone and sizes.
    preset: "default"
    # Travel after which a frame becomes a keyframe; 0 takes 0.1 to 0.5 m, by how the view changes.
    keyframe_distance_m: 0.0
    # Turn after which a frame becomes a keyframe.
    keyframe_angle_deg: 5.0
    # Train MxIT, CMP and SSG on the map, if torch is installed.
    train: true
    # Training steps; 0 chooses by the kind of map.
    train_steps: 0
    # Heads from `dmt-loc train` to start from.
    heads: ""
    # Seed of everything random in a build.
    seed: 0

    # ---- Where the network runs.
    # 'auto' (CUDA when there is one), 'cpu', 'cuda' or 'cuda:N'.
    device: "auto"
    # Most CPU threads to use; 0 takes up to four cores.
    threads: 0
    # Folder with the backbone's model.safetensors, instead of the hub.
    weights: ""
