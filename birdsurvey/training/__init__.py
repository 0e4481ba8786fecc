"""Labels, crops, drawn birds, losses, the training job and its scores."""
