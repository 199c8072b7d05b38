"""A project that lasts: what people said about a folder of images, and what follows from it."""
