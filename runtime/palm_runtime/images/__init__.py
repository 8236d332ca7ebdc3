"""Pictures as the pipeline reads them: camera buffers, arrays and files."""

from palm_runtime.images.reading import read_image

__all__ = ["read_image"]
