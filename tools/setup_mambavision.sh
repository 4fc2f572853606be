#!/bin/sh
# Add the MambaVision backbones to a virtual environment, leaving its torch as it is.
set -eu
python="${1:-.venv}/bin/python"
torch=$("$python" -c 'import importlib.metadata as m; print(m.version("torch"))')
"$python" -m pip install --quiet "torch==$torch" "timm>=1.0.15" einops
# Its own requirements pin old libraries, and a mamba-ssm that only compiles with CUDA.
"$python" -m pip install --quiet --no-deps mambavision==1.2.0
echo "MambaVision is installed. Its code and weights are for non-commercial use only (NVIDIA Source Code License-NC)."
