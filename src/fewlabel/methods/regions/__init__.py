"""Evidence from patches, for subjects that are a small part of the frame."""
