"""Reference objects in a photo: QR labels, markers, squares and colour cards."""
