"""A build hook that adds the phone app to the wheel. Without Node.js the app is omitted."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AppHook(BuildHookInterface):
    """Builds the app in a copy, so that the checkout, which may be in service, does not change."""

    def initialize(self, version, build_data):
        """Build the app and add it to `build_data`."""
        self.temporary_directory = tempfile.TemporaryDirectory(prefix="leafscout-app-")
        if version == "editable":  # scripts/dev.py builds it in the checkout
            return
        source_directory = Path(self.temporary_directory.name, "sources")
        build_directory = Path(self.temporary_directory.name, "built")
        ignore = shutil.ignore_patterns("node_modules")
        shutil.copytree(Path(self.root, "app"), source_directory, ignore=ignore)
        npm = shutil.which("npm") or "npm"
        try:
            subprocess.run([npm, "ci", "--prefer-offline"], cwd=source_directory, check=True)
            subprocess.run(["node", "build.js", build_directory], cwd=source_directory, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"The phone app needs Node.js, and is left out: {error}")
        else:
            build_data["force_include"][str(build_directory)] = "leafscout/service/app/built"

    def finalize(self, version, build_data, artifact_path):
        """Delete the temporary directory."""
        self.temporary_directory.cleanup()
