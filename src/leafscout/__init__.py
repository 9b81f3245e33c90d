"""Disease severity, groups and diagnoses from crop photos.

The public names are listed in ``__init__.pyi`` and imported when first used.
"""

import os

import lazy_loader

# ONNX Runtime and the Hugging Face client read these variables when they are imported. Every
# process that runs leafscout's code, a Dask worker included, executes this module before that.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
