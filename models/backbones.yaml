# The frozen backbones that `--backbone` accepts.
#
# source    Hugging Face repository that holds model.safetensors
# revision  its commit, since a map accepts only the weights that it was built with; `main` if left out
# variant   the constructor in the `mambavision` package
# channels  width of the feature map, and so of the token
# stride    input pixels per patch
# patches   most patches per image; the input keeps the image's aspect ratio (192 x stride 14 is 224x168 at 4:3)
# blocks    transformer blocks that are run

dinov2-small:
  family: dinov2
  source: facebook/dinov2-small
  revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
  licence: Apache-2.0
  commercial: true
  channels: 384
  stride: 14
  patches: 192
  blocks: 10

mambavision-t: &mambavision
  family: mambavision
  source: nvidia/MambaVision-T-1K
  variant: mamba_vision_T
  licence: NVIDIA Source Code License-NC
  commercial: false
  channels: 640
  stride: 32
  patches: 140

mambavision-s:
  <<: *mambavision
  source: nvidia/MambaVision-S-1K
  variant: mamba_vision_S
  channels: 768

mambavision-b:
  <<: *mambavision
  source: nvidia/MambaVision-B-1K
  variant: mamba_vision_B
  channels: 1024

mambavision-l:
  <<: *mambavision
  source: nvidia/MambaVision-L-1K
  variant: mamba_vision_L
  channels: 1568

mambavision-l-21k:
  <<: *mambavision
  source: nvidia/MambaVision-L-21K
  variant: mamba_vision_L_21k
  channels: 1568
