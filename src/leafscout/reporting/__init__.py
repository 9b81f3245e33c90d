"""What all reports share: the page template, plots and thumbnails."""
