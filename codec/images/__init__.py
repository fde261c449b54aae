"""Image files, Pillow images and arrays, to pixels and back."""
