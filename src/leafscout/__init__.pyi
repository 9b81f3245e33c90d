from .errors import LeafscoutError as LeafscoutError
from .errors import PhotoError as PhotoError
from .images.decode import read_photo as read_photo
