"""The network in torch, for training and for CUDA. It computes what `networks.cpu` does, in batches."""
