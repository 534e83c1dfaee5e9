# Written by `nopa settings`. Uncomment what you change, and pass the file as params_file:= or --config.
/**:
  ros__parameters:
    preset: default
    ## `paper` is NoPA as published, `gaussian` a FROSS-style baseline. [default, paper, gaussian]
    ## A Hugging Face detector, or an RT-DETR-EGTR folder or zip.
    # model: "google/owlvit-base-patch32"
    ## A file of recorded 2D scene graphs to use in place of the model.
    # detections: ""
    ## `auto`, `cpu`, `cuda` or `cuda:N`.
    # device: "auto"
    ## `high` also searches four tiles of each image, and names objects with a larger model. It is about five times
    ## the work, and `auto` chooses it on a graphics card with 6 GB of its own. [auto, usual, high]
    # effort: "auto"
    ## A file of `nopa fit`, or `default`. Empty is the same, but a saved map keeps those that it was made with.
    # weights: ""
    ## For MMD's random pairs and the paper's resampling. The same seed and input give the same graph. [0 to
    ## 2.14748e+09]
    # seed: 0
    ## The graph's frame. Empty is `map` live, and a bag's root frame offline.
    # world_frame: ""
    ## The world frame's axis that points up. `auto` finds up from floors and walls, in any direction. [auto, x, y, z,
    ## -x, -y, -z]
    # up_axis: "auto"
    ## Look for the camera's topics only under this namespace.
    # camera.namespace: ""
    ## Colour images. Empty finds the only camera.
    # camera.color_topic: ""
    ## Depth images. Empty finds them, preferring depth aligned to colour.
    # camera.depth_topic: ""
    ## The colour calibration. Empty takes the one beside the colour topic.
    # camera.camera_info_topic: ""
    ## The depth calibration. Empty takes the one beside the depth topic, if any.
    # camera.depth_info_topic: ""
    ## TF frame to use for both images in place of the ones in their headers.
    # camera.frame: ""
    ## An Odometry or Pose topic that says where the robot is. Empty goes by TF.
    # camera.pose_topic: ""
    ## Axes of the camera's frame or poses: `optical` is z forward, `body` is x forward (some simulators), `opengl` is
    ## z backward and y up (ARKit, Blender, NeRF). [optical, body, opengl]
    # camera.frame_convention: "optical"
    ## The poses are world to camera (extrinsics), not camera to world.
    # camera.invert_poses: false
    ## Metres per unit of the poses' translations. [1e-06 to 1e+06]
    # camera.pose_scale: 1.0
    ## Metres per depth unit. 0 goes by the format: millimetres for integers, metres for floats. [0 to 1000]
    # camera.depth_scale: 0.0
    ## Depth is the length of each pixel's ray, and not its z. [auto, on, off]
    # camera.depth_along_ray: "auto"
    ## How the camera is turned from what its poses say: a rotation vector in degrees, x right, y down, z forward.
    # camera.mount_turn_deg: ""
    ## How much older the images are than their stamps, on the poses' clock. [-10 to 10]
    # camera.delay_s: 0.0
    ## Find and correct a tilted mount, images that lag, and depth that is along the ray or saturates.
    # camera.calibrate: true
    ## Largest gap between the stamps of a colour and a depth image. [1e-06 to 1]
    # camera.sync_slop_s: 0.02
    ## fx, fy, cx, cy of a folder's colour images, in place of its own.
    # camera.intrinsics: ""
    ## Which of a scan's pose files to read. [ground_truth, slam]
    # camera.poses: "ground_truth"
    ## Turn frames a quarter clockwise. `auto` stands each image upright, by its pose and gravity. [auto, on, off]
    # camera.sideways: "auto"
    ## Read only every Nth frame of a recording. [1 to 1e+06]
    # camera.every: 1
    ## Pass over frames that bring nothing new. `auto` does so for a model, unless fusion.keyframes is off. [auto, on,
    ## off]
    # camera.select: "auto"
    ## Detections that score less, from 0 to 1, are dropped. `auto` is the model's own: 0.1 for OWL-ViT, 0.7 for fixed
    ## classes.
    # detector.min_score: "auto"
    ## What a zero-shot model looks for: names, files of names, and `default`. Empty is `default`.
    # detector.names: ""
    ## Relations kept from each image, best first. [0 to 10000]
    # detector.max_relations: 20
    ## Keep only these classes, by any of their names. Empty keeps all.
    # detector.allow: ""
    ## Drop these classes, by any of their names.
    # detector.ignore: ""
    ## What runs the models. `auto` is OpenVINO on a CPU, and on CUDA `cuda_graphs`, which replays recorded kernels;
    ## `torch` is plain torch, and `compile` is torch.compile. [auto, torch, openvino, cuda_graphs, compile]
    # detector.backend: "auto"
    ## Inference in 16 bits, or in 8 on an x86 CPU without bf16. `auto` is on for CUDA and for OpenVINO. [auto, on,
    ## off]
    # detector.half_precision: "auto"
    ## Take a second look at each object's best views. `auto` does so when a zero-shot model runs, and replays those
    ## that were saved with detections. [auto, on, off]
    # look.enabled: "auto"
    ## The SigLIP model that names views, and embeds them. Empty goes by `effort`.
    # look.embedder: ""
    ## A SAM 2 model for masks, such as facebook/sam2.1-hiera-tiny. Empty makes none.
    # look.segmenter: ""
    ## Which photos of objects are stored: those that no person may be in, all, or none. [no_people, all, off]
    # look.photos: "no_people"
    ## Most of the time that it takes while live images come. [0.01 to 1]
    # look.time_share: 0.25
    ## Room for the recent images, as JPEG, that it may be asked about. [1 to 65536]
    # look.memory_mb: 256
    ## How objects are held. The others are baselines: FROSS's Gaussians, and the paper's table 10. [particles,
    ## gaussian, boxes, points]
    # fusion.model: "particles"
    ## Particles per object. [16 to 2048]
    # fusion.particles: 256
    ## Nearer depth is no reading. [0.001 to 100]
    # fusion.min_depth_m: 0.1
    ## Farther depth is no reading. [0.01 to 1000]
    # fusion.max_depth_m: 10.0
    ## Centre of the band in which MMD decides (eq. 9). [0 to 1]
    # fusion.hellinger_threshold: 0.85
    ## Half the width of that band. 0 turns MMD off. [0 to 0.5]
    # fusion.hellinger_margin: 0.05
    ## Largest MMD of a merge (eq. 11). [0.01 to 2]
    # fusion.mmd_threshold: 0.7
    ## Least affinity inside a cluster (eq. 13). [0 to 1]
    # fusion.affinity_threshold: 0.4
    ## What an affinity cluster does: share relations (section 5.3), become one object, or nothing. [propagate, merge,
    ## off]
    # fusion.clusters: "propagate"
    ## Take evidence per viewpoint, not per frame, so that the frame rate is moot.
    # fusion.keyframes: true
    ## Lift only the pixels of a box that lie on its object.
    # fusion.foreground: true
    ## Match boxes one to one with objects projected into the image, across labels.
    # fusion.projection: true
    ## Drop particles that other views contradict, and fit boxes to all views.
    # fusion.carving: true
    ## Join fragments of one object.
    # fusion.joining: true
    ## Publish and remove objects by how often they are detected when in plain view.
    # fusion.existence: true
    ## Publish a relation only with enough support and plausible geometry.
    # fusion.edge_checks: true
    ## Keyframes in which an object is detected before it is published; fewer if far apart. [1 to 100]
    # fusion.min_sightings: 3
    ## Least share of its plain views in which a sure detector must find a new object. [0 to 1]
    # fusion.min_detection_rate: 0.3
    ## Objects from a zero-shot detector that score less are unconfirmed. [0 to 1]
    # fusion.min_object_score: 0.35
    ## Relations that score less are not published. [0 to 1]
    # fusion.min_relation_score: 0.5
    ## Derive on, in, above and near from the particles. `auto` does so if the detector has no relations. [auto, on,
    ## off]
    # fusion.geometric_relations: "auto"
    ## Classes that are followed while in view and then forgotten.
    # fusion.moving_classes: "person,people,man,men,woman,boy,girl,child,kid,guy,lady,cat,dog,bird"
    ## How long a moving object outlives its last sighting. [0 to 3600]
    # fusion.moving_timeout_s: 2.0
    ## What hangs higher above the floor leaves it free. [0.1 to 2.4]
    # floor.robot_height_m: 1.4
    ## The highest step, up or down, that the robot's wheels take. [0.01 to 0.5]
    # floor.max_step_m: 0.04
    ## A latched nav_msgs/OccupancyGrid, such as Nav2's `map`, to use as the floor plan.
    # floor.map_topic: ""
    ## Move the map with loop closures and relocalisations, as TF or the path shows them.
    # slam.follow: true
    ## A nav_msgs/Path of the SLAM system's corrected past poses. Empty uses TF alone.
    # slam.path_topic: ""
    ## The newest frame wins. `false` queues frames for a slow detector, for replay.
    # live.drop_frames: true
    ## QoS of the camera subscriptions. `auto` is reliable where the publisher offers it. [auto, reliable,
    ## best_effort]
    # live.reliability: "auto"
    ## How long a frame waits for its transform. While TF is silent, it waits up to 10 s. [0 to 10]
    # live.tf_wait_s: 1.0
    ## How long a frame may take before the next is sent. [0.1 to 3600]
    # live.answer_timeout_s: 10.0
    ## Highest rate of the graph and the markers. [0.01 to 100]
    # live.publish_rate_hz: 5.0
    ## What happens to the map when time jumps back. [keep, reset]
    # live.on_rewind: "keep"
    ## Also take detections from this vision_msgs/Detection2DArray topic.
    # live.vision_msgs_topic: ""
    ## Where the objects go as MoveIt's obstacles, such as `collision_object`. Empty is a topic of our own.
    # live.moveit_topic: ""
    ## The only folder that maps are saved in and loaded from. Empty is `$ROS_HOME/nopa`.
    # map.folder: ""
    ## Time between automatic saves. 0 saves only at exit. [0 to 86400]
    # map.save_period_s: 30.0
    ## Name of a saved map to carry on from, or `latest`.
    # map.resume: ""
    ## Whether the poses' origin is that of a resumed map. `auto` believes so until the views contradict the map.
    ## [auto, same, changed]
    # map.origin: "auto"
