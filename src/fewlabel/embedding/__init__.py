"""From image files to vectors: backbones, the runtime for each device, the cache."""
