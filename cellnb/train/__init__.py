"""Training and fine-tuning of the segmentation network. Only `fit` and `unet` need PyTorch."""
